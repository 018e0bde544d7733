apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: parameters.example.com
spec:
  group: example.com
  scope: Namespaced
  names: { kind: Parameter, plural: parameters, singular: parameter }
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - { name: Path, type: string, jsonPath: .status.path }
      schema:
        openAPIV3Schema:
          description: A value that is mirrored into AWS Parameter Store.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [value]
              properties:
                value: { type: string }
            status:
              type: object
              properties:
                path: { type: string }
                observedGeneration: { type: integer }
