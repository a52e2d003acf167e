type: object
description: A model that the server serves.
properties:
  apiVersion: {type: string}
  kind: {type: string}
  metadata: {type: object, description: "Its name, which requests use, and its labels and annotations."}
  spec:
    type: object
    description: What is to be served.
    required: [basePath]
    properties:
      basePath: {type: string, description: "A folder of numbered versions, or its URL, under --model_root."}
      singleVersion: {type: integer, description: "Makes the base path a model itself, served under this number."}
      versionPolicy:
        type: object
        description: One of these. By default, the latest version that loads.
        properties:
          latest: {type: object, properties: {numVersions: {type: integer}}}
          all: {type: object}
          specific: {type: object, properties: {versions: {type: array, items: {type: integer}}}}
      versionLabels: {type: object, additionalProperties: {type: integer}, description: Names for versions.}
      batching:
        type: object
        description: Joins concurrent requests, whatever the server's flags say.
        properties:
          maxBatchSize: {type: integer}
          batchTimeoutMicros: {type: integer}
          maxEnqueuedBatches: {type: integer}
          numBatchThreads: {type: integer}
          enableLargeBatchSplitting: {type: boolean}
          maxExecutionBatchSize: {type: integer}
      digest: {type: string, description: Only a version whose files have this integrity string loads.}
      onDemand:
        type: object
        description: Loads the model on first use, and unloads it when it is idle or its memory is needed.
        properties:
          idleSeconds: {type: integer, description: "By default, 300."}
  status:
    type: object
    description: Only the server writes it.
    properties:
      source: {type: string, description: "Registry, or Config for a model from flags or a config file."}
      observedGeneration: {type: integer}
      phase: {type: string, description: "Loading, Ready, Idle or Failed."}
      message: {type: string}
      conditions: {type: array, items: {type: object}, description: Ready is True once the spec is met.}
      versions:
        type: array
        items:
          type: object
          properties:
            version: {type: integer}
            state: {type: string, description: "Idle, Loading, Available, Unloading or Failed."}
            digest: {type: string}
            memoryBytes: {type: integer}
            error: {type: string}
