paths:
  /in/{name}:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    post:
      summary: Take a signed webhook
      security: []
      requestBody: {content: {"*/*": {}}}
      responses:
        "200": {description: Committed, content: {application/json: {schema: {$ref: "#/components/schemas/Ack"}}, text/xml: {}}}
        default: {$ref: "#/components/responses/Error"}
  /in/{name}/status/{receipt}:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}, {name: receipt, in: path, required: true, schema: {type: string}}]
    get:
      summary: How an event stands, for its sender
      security: []
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Progress"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/events/{id}/payload:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    get:
      summary: An event's body, for a workflow's token
      responses:
        "200": {description: The bytes as they were sent, content: {"*/*": {}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/events/{id}/heartbeat:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    post:
      summary: Extend an attempt's lease, and store its cursor
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/EventHeartbeat"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/EventStanding"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/events/{id}/complete:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    post:
      summary: Say how an attempt ended
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/EventCompletion"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/EventStanding"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/executions:
    post:
      summary: The hook's reports on the executions that deliveries started
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Executions"}}}}
      responses:
        "204": {description: Taken}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/events:
    get:
      summary: Events, newest first. The status may be a list with commas, or review
      parameters:
        - {$ref: "#/components/parameters/page"}
        - {$ref: "#/components/parameters/pageSize"}
        - {name: status, in: query, schema: {type: string}}
        - {name: source, in: query, schema: {type: string}}
        - {name: tenantId, in: query, schema: {type: string}}
        - {name: q, in: query, schema: {type: string}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/EventList"}}}}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/events/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    get:
      summary: One event
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Event"}}}}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/events/{id}/payload:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    get:
      summary: An event's body
      responses:
        "200": {description: The bytes as they were sent, content: {"*/*": {}}}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/events/{id}/replay:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    post:
      summary: Deliver an event again
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/EventDecision"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Event"}}}}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/events/replay:
    post:
      summary: Deliver the events that match the query or the body again
      parameters:
        - {name: status, in: query, schema: {type: string}}
        - {name: source, in: query, schema: {type: string}}
        - {name: tenantId, in: query, schema: {type: string}}
        - {name: q, in: query, schema: {type: string}}
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/EventDecision"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/EventCount"}}}}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/events/{id}/resolve:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    post:
      summary: Close an event as done
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/EventDecision"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Event"}}}}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/events/resolve:
    post:
      summary: Close the events that match the query or the body as done
      parameters:
        - {name: status, in: query, schema: {type: string}}
        - {name: source, in: query, schema: {type: string}}
        - {name: tenantId, in: query, schema: {type: string}}
        - {name: q, in: query, schema: {type: string}}
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/EventDecision"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/EventCount"}}}}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/events/{id}/discard:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    post:
      summary: Close an event as not wanted
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/EventDecision"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Event"}}}}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/events/discard:
    post:
      summary: Close the events that match the query or the body as not wanted
      parameters:
        - {name: status, in: query, schema: {type: string}}
        - {name: source, in: query, schema: {type: string}}
        - {name: tenantId, in: query, schema: {type: string}}
        - {name: q, in: query, schema: {type: string}}
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/EventDecision"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/EventCount"}}}}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/events/{id}/assign:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    post:
      summary: Give an event an owner
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/EventDecision"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Event"}}}}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/events/assign:
    post:
      summary: Give the events that match the query or the body an owner
      parameters:
        - {name: status, in: query, schema: {type: string}}
        - {name: source, in: query, schema: {type: string}}
        - {name: tenantId, in: query, schema: {type: string}}
        - {name: q, in: query, schema: {type: string}}
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/EventDecision"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/EventCount"}}}}
        default: {$ref: "#/components/responses/Error"}
components:
  schemas:
    Ack:
      type: object
      description: An id, unless the source does not keep the event's type or the sender is testing the URL
      properties:
        id: {type: string}
        duplicate: {type: boolean}
        statusUrl: {type: string}
        ignored: {type: boolean}
        challenge: {type: string}
    EventStatus: {type: string, enum: [pending, processing, completed, failed, unknown, expired, superseded, discarded]}
    Progress:
      type: object
      required: [id, status, result, receivedAt, endedAt]
      additionalProperties: false
      properties:
        id: {type: string}
        status: {$ref: "#/components/schemas/EventStatus"}
        confirmed: {type: boolean}
        result: {nullable: true}
        receivedAt: {type: string, format: date-time}
        endedAt: {type: string, format: date-time, nullable: true}
    EventHeartbeat:
      type: object
      required: [attempt]
      properties:
        attempt: {type: integer, minimum: 1}
        cursor: {nullable: true, description: "Up to 1 KiB of JSON, sent to later attempts as X-Weir-Cursor"}
    EventCompletion:
      type: object
      required: [attempt, outcome]
      properties:
        attempt: {type: integer, minimum: 1}
        outcome: {type: string, enum: [completed, failed, retry]}
        result: {nullable: true, description: "Up to 64 KiB of JSON, shown at the status URL"}
    EventStanding:
      type: object
      required: [id, status, attempt]
      properties: {id: {type: string}, status: {$ref: "#/components/schemas/EventStatus"}, attempt: {type: integer}}
    Executions:
      type: object
      properties:
        executions:
          type: array
          maxItems: 1000
          items:
            type: object
            required: [ticket, status]
            properties:
              ticket: {type: string, description: The delivery's X-Weir-Ticket}
              executionId: {type: string}
              status: {type: string, description: "success, error, canceled, crashed, waiting, rejected or unseen"}
              projectId: {type: string}
              workflowId: {type: string}
              node: {type: string}
              waitTill: {type: string, format: date-time, nullable: true}
    EventDecision:
      type: object
      properties:
        force: {type: boolean, description: "Accept that the event may have run, or may still be running"}
        note: {type: string, maxLength: 1000}
        owner: {type: string, maxLength: 200, description: For assign}
    EventCount: {type: object, required: [count], properties: {count: {type: integer}}}
    Event:
      type: object
      required: [id, source, tenantId, class, status, attempt, attempts, receivedAt]
      additionalProperties: false
      properties:
        id: {type: string}
        source: {type: string}
        tenantId: {type: string}
        class: {$ref: "#/components/schemas/Class"}
        sourceEventId: {type: string, nullable: true}
        type: {type: string, nullable: true}
        orderKey: {type: string, nullable: true}
        version: {type: string, nullable: true}
        size: {type: integer}
        pruned: {type: boolean, description: The payload is gone}
        status: {$ref: "#/components/schemas/EventStatus"}
        reason: {type: string}
        waitingFor: {type: string, enum: [turn, retry, paused, quota, rate, breaker, order, repair]}
        confirmed: {type: boolean, description: False if n8n only said that the workflow had started}
        receivedAt: {type: string, format: date-time}
        dueAt: {type: string, format: date-time, nullable: true, description: "Its retry, or the end of its lease"}
        endedAt: {type: string, format: date-time, nullable: true}
        attempt: {type: integer, description: The number of deliveries}
        attempts:
          type: array
          description: The latest ones
          items:
            type: object
            required: [attempt]
            properties:
              attempt: {type: integer}
              startedAt: {type: string, format: date-time}
              updatedAt: {type: string, format: date-time}
              reason: {type: string}
              httpStatus: {type: integer}
              detail: {type: string}
              executionId: {type: string}
        result: {nullable: true}
        cursor: {nullable: true}
        note: {type: string}
        nextStep: {type: string, description: This and the next three are for an event in review}
        owner: {type: string}
        ageSeconds: {type: integer}
        escalated: {type: boolean}
    EventList:
      type: object
      required: [data, pagination]
      properties: {data: {type: array, items: {$ref: "#/components/schemas/Event"}}, pagination: {$ref: "#/components/schemas/Pagination"}}
