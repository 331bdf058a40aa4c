// The check before each run.
'use strict';

const { randomUUID } = require('node:crypto');
const { announce, pushDirectory } = require('./directory.cjs');
const { follow } = require('./follow.cjs');
const { heartbeat, tally } = require('./heartbeat.cjs');
const { enforcing, fromN8n, n8n, role, select } = require('./n8n.cjs');
const { SECOND, describe, job, warn, within } = require('./plumbing.cjs');
const { admit } = require('./weir.cjs');

/**
 * @typedef {import('./n8n.cjs').Context} Context
 * @typedef {import('./weir.cjs').Reply} Reply
 * @typedef {{ id: string, type: string }} Project
 */

const RUN_DEADLINE = 2 * SECOND;
const FAILURES_TO_PAUSE = 3;

/** Calls to Weir that failed in a row. From FAILURES_TO_PAUSE on, runs do not wait for it: the probe does. */
let failures = 0;

const probe = job('Runs go ahead unchecked, since reaching Weir', SECOND, async () => {
  await within(RUN_DEADLINE, (signal) => admit({ count: false }, signal));
  failures = 0;
  warn('back', 'Weir answers again, and runs are being checked');
  if (role) heartbeat(0);
  if (n8n.ready) pushDirectory(SECOND);
  return Infinity;
});

/** Never cached: nothing announces that a workflow has moved. @param {string} workflowId @returns {Promise<Project | undefined>} */
async function projectOf(workflowId) {
  const owners = await select('SharedWorkflow', { id: 'p.id', type: 'p.type' }).innerJoin('t.project', 'p')
    .where("t.workflowId = :workflowId AND t.role = 'workflow:owner'", { workflowId })
    .orderBy('t.createdAt').addOrderBy('p.id').getRawMany();
  const [project] = owners;
  if (owners.length > 1) warn(`owners ${workflowId}`, `Workflow ${workflowId} has ${owners.length} projects; counting it for ${project.id}`);
  if (project) announce(project.id);
  return project;
}

/** Resolves to Weir's reply, if there is one; never rejects. @param {Context} context @param {string} workflowId @param {string} mode */
async function decide(context, workflowId, mode) {
  /** @type {string | null} */
  let projectId = null;
  let asked = false;
  // In a burst the look-up queues for seconds behind n8n's own queries, just when the limit
  // matters most. The run would wait in the same queue, so that time is not held against it.
  const paused = () => !asked && n8n.db?.connection?.driver?.master?.waitingCount > 0;
  try {
    return await within(RUN_DEADLINE, async (signal) => {
      n8n.db = context.dbCollections.Workflow.manager;
      const project = await projectOf(workflowId);
      if (!project || signal.aborted) return undefined;
      projectId = project.id;
      if (failures >= FAILURES_TO_PAUSE) return void tally(projectId, workflowId, mode);
      asked = true;
      const reply = await admit({ projectId, projectType: project.type, workflowId, mode, requestId: randomUUID() }, signal);
      failures = 0;
      return { ...reply, projectId };
    }, { awaited: true, paused });
  } catch (error) {
    const step = asked ? 'asking Weir' : 'finding its project';
    warn(step, `A run went ahead unchecked: ${step} failed: ${describe(error)}`);
    tally(projectId, workflowId, mode);
    // A 400 is about this run alone.
    if (asked && /** @type {any} */ (error).status !== 400 && ++failures === FAILURES_TO_PAUSE) probe(SECOND);
    return undefined;
  }
}

/** n8n answers a webhook with 429 only for its own class. @type {new (message: string) => Error} */
const TooManyRequests = fromN8n('../dist/errors/response-errors/too-many-requests.error')?.TooManyRequestsError ?? Error;

class RateLimitExceededError extends TooManyRequests {
  /** @param {Reply} reply */
  constructor({ body, retryAfter }) {
    super(body.message);
    this.name = 'RateLimitExceededError';
    this.meta = { reason: body.reason, retryAfter: Number(retryAfter) || undefined };
  }
}

/** @this {Context} @param {{ id?: string } | undefined} workflow @param {string} mode */
async function preExecute(workflow, mode) {
  // Before 2.40, n8n also calls without a workflow: on queueing a run, and on resuming one.
  if (!workflow?.id) return;
  const decided = follow(workflow, mode);
  const reply = enforcing ? await decide(this, workflow.id, mode) : undefined;
  decided?.(reply?.projectId, reply?.status === 429);
  if (reply?.status === 429) throw new RateLimitExceededError(reply);
  if (reply?.body.reason === 'soft_limit') warn(`soft ${reply.projectId}`, reply.body.message);
}

module.exports = { preExecute };
