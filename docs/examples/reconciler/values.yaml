# Add to the chart's values in each cluster that has Parameters.
forwarder:
  kinds:
    - kind: example.com/v1/Parameter
      writeStatus: true
