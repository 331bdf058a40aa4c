paths:
  /v1/actions/claim:
    post:
      summary: Ask whether a side effect may be caused, with a workflow's token. 422 if its key was claimed for something else
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ActionClaim"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/ActionDecision"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/actions/complete:
    post:
      summary: Say how an attempt at an action ended
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ActionCompletion"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/ActionStanding"}}}}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/actions:
    get:
      summary: Actions, newest first. The status may be a list with commas, or review
      parameters:
        - {$ref: "#/components/parameters/page"}
        - {$ref: "#/components/parameters/pageSize"}
        - {name: status, in: query, schema: {type: string}}
        - {name: tenantId, in: query, schema: {type: string}}
        - {name: action, in: query, schema: {type: string}}
        - {name: eventId, in: query, schema: {type: string}}
        - {name: q, in: query, schema: {type: string}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/ActionList"}}}}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/events/{id}/actions:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    get:
      summary: The actions that were claimed with an event's id
      parameters:
        - {$ref: "#/components/parameters/page"}
        - {$ref: "#/components/parameters/pageSize"}
        - {name: status, in: query, schema: {type: string}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/ActionList"}}}}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/actions/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    get:
      summary: One action, with its payload
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Action"}}}}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/actions/{id}/resolve:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    post:
      summary: Settle an action
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ActionResolution"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Action"}}}}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/actions/{id}/assign:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    post:
      summary: Give an action in review an owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ActionOwner"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Action"}}}}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/reconcilers:
    get:
      summary: Reconcilers, by action
      parameters:
        - {$ref: "#/components/parameters/page"}
        - {$ref: "#/components/parameters/pageSize"}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/ReconcilerList"}}}}
        default: {$ref: "#/components/responses/Error"}
  /ui-api/admin/reconcilers/{action}:
    parameters: [{name: action, in: path, required: true, schema: {type: string}}]
    put:
      summary: Name the look-up that settles an action's unknown outcomes
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Reconciler"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Reconciler"}}}}
        default: {$ref: "#/components/responses/Error"}
    get:
      summary: One reconciler
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Reconciler"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Remove a reconciler
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Removed"}}}}
        default: {$ref: "#/components/responses/Error"}
components:
  schemas:
    ActionStatus: {type: string, enum: [pending, processing, succeeded, failed, conflict, unknown, superseded]}
    ActionClaim:
      type: object
      required: [idempotencyKey, action]
      properties:
        idempotencyKey: {type: string, maxLength: 400}
        action: {type: string, maxLength: 200}
        targetKey: {type: string, nullable: true, maxLength: 400}
        eventId: {type: string, nullable: true, maxLength: 200}
        provider: {type: string, nullable: true, description: Names the retry budget}
        payload: {nullable: true, description: "Up to 256 KiB of JSON, nested at most 100 deep"}
        version: {nullable: true, description: "A number or a time. It needs targetKey"}
        lease: {type: string, nullable: true, default: 5m}
    ActionDecision:
      type: object
      required: [decision, id, attempt]
      additionalProperties: false
      properties:
        decision: {type: string, enum: [execute, done, wait, reconcile, refused]}
        id: {type: string}
        attempt: {type: integer}
        claimToken: {type: string}
        result: {nullable: true}
        retryAfterMs: {type: integer}
        reason: {type: string, enum: [validation, conflict, attempts_spent, retry_budget, newer_version, resolved]}
    ActionCompletion:
      type: object
      required: [idempotencyKey, claimToken, outcome]
      properties:
        idempotencyKey: {type: string}
        claimToken: {type: string}
        outcome: {type: string, enum: [succeeded, failed, conflict, unknown]}
        failure: {type: string, enum: [validation, auth, rate_limit, transient], description: "For failed. Left out, it is transient"}
        retryAfterMs: {type: number, minimum: 0}
        result: {nullable: true, description: Up to 64 KiB of JSON}
    ActionStanding:
      type: object
      required: [id, status, reason, attempt]
      properties:
        id: {type: string}
        status: {$ref: "#/components/schemas/ActionStatus"}
        reason: {type: string}
        attempt: {type: integer}
        retryAfterMs: {type: integer}
    ActionResolution:
      type: object
      required: [outcome]
      properties:
        outcome: {type: string, enum: [succeeded, retry, failed]}
        result: {nullable: true}
        note: {type: string, maxLength: 1000}
        force: {type: boolean, description: Needed for an action that is processing or has succeeded}
    ActionOwner: {type: object, properties: {owner: {type: string, maxLength: 200}}}
    Action:
      type: object
      required: [id, tenantId, idempotencyKey, action, status, reason, attempt, createdAt, changedAt, history]
      additionalProperties: false
      properties:
        id: {type: string}
        tenantId: {type: string}
        idempotencyKey: {type: string}
        action: {type: string}
        provider: {type: string}
        eventId: {type: string}
        targetKey: {type: string}
        version: {type: string}
        status: {$ref: "#/components/schemas/ActionStatus"}
        reason: {type: string}
        waitingFor: {type: string, enum: [holder, reconciler, person]}
        attempt: {type: integer}
        createdAt: {type: string, format: date-time}
        changedAt: {type: string, format: date-time}
        dueAt: {type: string, format: date-time, nullable: true, description: "The end of its lease, its retry, or the next question to its reconciler"}
        history:
          type: array
          description: The latest 20 things that happened to it
          items:
            type: object
            required: [at, attempt, status, reason]
            properties:
              at: {type: string, format: date-time}
              attempt: {type: integer}
              status: {$ref: "#/components/schemas/ActionStatus"}
              reason: {type: string}
              detail: {type: string}
        result: {nullable: true}
        payload: {description: Left out of lists}
        nextStep: {type: string, description: This and the next three are for an action in review}
        owner: {type: string}
        ageSeconds: {type: integer}
        escalated: {type: boolean}
    ActionList:
      type: object
      required: [data, pagination]
      properties: {data: {type: array, items: {$ref: "#/components/schemas/Action"}}, pagination: {$ref: "#/components/schemas/Pagination"}}
    Reconciler:
      type: object
      required: [url]
      additionalProperties: false
      properties:
        action: {type: string, readOnly: true}
        url: {type: string}
        headers: {type: object, writeOnly: true, additionalProperties: {type: string}}
        headerNames: {type: array, readOnly: true, items: {type: string}}
        delay: {type: string, default: 1m, description: The wait before the first question}
        timeout: {type: string, default: 30s}
        locked: {type: boolean, readOnly: true, description: No key decrypts its headers}
        updatedAt: {type: string, format: date-time, readOnly: true}
    ReconcilerList:
      type: object
      required: [data, pagination]
      properties: {data: {type: array, items: {$ref: "#/components/schemas/Reconciler"}}, pagination: {$ref: "#/components/schemas/Pagination"}}
