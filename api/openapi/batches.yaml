paths:
  /v1/batches:
    post:
      summary: Turn JSON Lines into bulk events, all or none, with a workflow's token
      parameters:
        - {name: source, in: query, required: true, schema: {type: string}}
        - {name: partitionSize, in: query, schema: {type: integer, minimum: 1, maximum: 100000, default: 500}}
        - {name: Idempotency-Key, in: header, schema: {type: string, maxLength: 400}}
      requestBody: {required: true, content: {"*/*": {}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Batch"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/batches/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    get:
      summary: A batch's progress, for a workflow's token
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Batch"}}}}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/batches:
    get:
      summary: Batches, newest first
      parameters:
        - {$ref: "#/components/parameters/page"}
        - {$ref: "#/components/parameters/pageSize"}
        - {name: tenantId, in: query, schema: {type: string}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/BatchList"}}}}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/batches/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    get:
      summary: A batch's progress
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Batch"}}}}
        default: {$ref: "#/components/responses/Error"}
components:
  schemas:
    Batch:
      type: object
      required: [id, tenantId, source, createdAt, status, records, partitions, completedRecords, byStatus]
      additionalProperties: false
      properties:
        id: {type: string}
        duplicate: {type: boolean, description: In the answer to an upload}
        tenantId: {type: string}
        source: {type: string}
        createdAt: {type: string, format: date-time}
        status: {type: string, enum: [processing, review, completed]}
        records: {type: integer}
        partitions: {type: integer}
        completedRecords: {type: integer}
        byStatus: {type: object, description: "Partitions by their events' statuses, or pruned", additionalProperties: {type: integer}}
        unfinished:
          type: array
          description: The first hundred partitions that have been tried and are still open. Left out of lists
          items:
            type: object
            required: [partition, eventId, records, status, attempt, cursor]
            properties:
              partition: {type: integer}
              eventId: {type: string}
              records: {type: integer}
              status: {$ref: "#/components/schemas/EventStatus"}
              attempt: {type: integer}
              cursor: {nullable: true}
    BatchList:
      type: object
      required: [data, pagination]
      properties: {data: {type: array, items: {$ref: "#/components/schemas/Batch"}}, pagination: {$ref: "#/components/schemas/Pagination"}}
