apiVersion: example.com/v1
kind: Parameter
metadata:
  name: greeting
  namespace: default
spec:
  value: hello
