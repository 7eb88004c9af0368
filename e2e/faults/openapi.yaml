openapi: 3.1.0
info: { title: Faults, version: "1" }
paths:
  /{behaviour}/{nonce}:
    parameters:
      - { name: behaviour, in: path, required: true, schema: { type: string } }
      - { name: nonce, in: path, required: true, schema: { type: string } }
    get: { operationId: read, responses: {} }
    post:
      operationId: write
      requestBody:
        content:
          application/json:
            schema: { type: object, properties: { note: { type: string }, padding: { type: string } } }
      responses: {}
  # Each key sees one of these, so a list shows whose it is.
  /0: { get: { operationId: onlyKey0, responses: {} } }
  /1: { get: { operationId: onlyKey1, responses: {} } }
  /2: { get: { operationId: onlyKey2, responses: {} } }
  /3: { get: { operationId: onlyKey3, responses: {} } }
