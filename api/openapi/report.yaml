paths:
  /ui-api/admin/report:
    get:
      summary: An incident's figures. from and to are times with an offset, or durations before now
      parameters:
        - {name: from, in: query, required: true, schema: {type: string}}
        - {name: to, in: query, schema: {type: string}}
        - {name: tenantId, in: query, schema: {type: string}}
        - {name: delayedAfter, in: query, schema: {type: string, default: 1m}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/IncidentReport"}}}}
        default: {$ref: "#/components/responses/Error"}
components:
  schemas:
    IncidentReport:
      type: object
      required: [from, to, delayedAfter, events, actions]
      properties:
        from: {type: string, format: date-time}
        to: {type: string, format: date-time}
        tenantId: {type: string}
        delayedAfter: {type: string}
        events:
          type: object
          additionalProperties: false
          properties:
            received: {type: integer}
            deduplicated: {type: integer}
            delayed: {type: integer}
            longestWaitSeconds: {type: number}
            unknownOutcomes: {type: integer}
            byStatus: {type: object, additionalProperties: {type: integer}}
        actions:
          type: object
          additionalProperties: false
          properties:
            claimed: {type: integer}
            duplicatesBlocked: {type: integer}
            staleRefused: {type: integer}
            unknownOutcomes: {type: integer}
            byStatus: {type: object, additionalProperties: {type: integer}}
