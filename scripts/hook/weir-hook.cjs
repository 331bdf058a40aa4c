// Weir's hook for n8n: asks Weir before each workflow run, and stops the run
// only when Weir says that its project has reached a hard limit. Whatever else
// goes wrong, the run goes ahead.
//
// Name this file in EXTERNAL_HOOK_FILES in every n8n process, and set WEIR_URL
// and WEIR_HOOK_TOKEN (or WEIR_HOOK_TOKEN_FILE). WEIR_INSTANCE names this n8n
// where several share a Weir. RATE_LIMIT_ENFORCEMENT_ENABLED=false lets every
// run through uncounted.
'use strict';

const { randomUUID } = require('node:crypto');
const { once } = require('node:events');
const { readFileSync } = require('node:fs');
const { createRequire } = require('node:module');
const { hostname } = require('node:os');
const { text } = require('node:stream/consumers');

/**
 * @typedef {{ dbCollections: { Workflow: { manager: any } } }} Context n8n's `this` in a hook.
 * @typedef {{ id: string, type: string }} Project
 * @typedef {{ status?: number, retryAfter?: string, body: any }} Reply
 * @typedef {{ projectId: string | null, workflowId: string, mode: string, at: string, runs: number }} Tally
 */

const SECOND = 1000;
const QUARTER_HOUR = 900 * SECOND;
const RUN_DEADLINE = 2 * SECOND;
const FAILURES_TO_PAUSE = 3;
const TALLIES_PER_BEAT = 5000;
const TALLIES_KEPT = 50000;

const { env } = process;
const instance = env.WEIR_INSTANCE?.trim() || 'default';
const enforcing = env.RATE_LIMIT_ENFORCEMENT_ENABLED !== 'false';
/** Undefined in a one-off command, such as `n8n execute`. */
const role = { start: 'main', webhook: 'webhook', worker: 'worker' }[process.argv[2] ?? 'start'];

// Plumbing

const logged = { since: 0, topics: new Set() };

/** Logs a topic once a minute, and at most 50 topics. @param {string} topic @param {string} message */
function warn(topic, message) {
  if (Date.now() - logged.since >= 60 * SECOND) Object.assign(logged, { since: Date.now(), topics: new Set() });
  if (logged.topics.has(topic) || logged.topics.size >= 50) return;
  logged.topics.add(topic);
  console.warn(`[weir] ${message}`);
}

/** @param {any} error */
const describe = (error) => String(error?.message || error?.code || error);

/** Loads one of n8n's own files. They are internal, so any may be missing. @param {string} path */
function fromN8n(path) {
  try {
    return createRequire(require.main?.filename ?? '')(path);
  } catch {
    return undefined;
  }
}

/**
 * Gives up on work after ms. Time is counted in ticks, so that a stall of n8n's
 * event loop, in which no answer could be read, uses up only one of them.
 * @template T @param {number} ms @param {(signal: AbortSignal) => Promise<T>} work
 * @param {{ awaited?: boolean, paused?: () => boolean }} [options] If n8n awaits the result, the
 *   process must too. A tick does not count while paused, up to 15 times ms.
 * @returns {Promise<T>}
 */
function within(ms, work, { awaited, paused } = {}) {
  return new Promise((resolve, reject) => {
    const abort = new AbortController();
    let [ticks, spare] = [20, 300];
    const timer = setInterval(() => {
      if ((paused?.() && spare-- > 0) || --ticks > 0) return;
      clearInterval(timer);
      reject(new Error(`no answer in ${ms} ms`));
      abort.abort();
    }, ms / ticks);
    if (!awaited) timer.unref();
    work(abort.signal).then(resolve, reject).finally(() => clearInterval(timer));
  });
}

/**
 * Makes a background job that never overlaps itself and is retried until it succeeds.
 * @param {string} name @param {number} longestRetry
 * @param {() => Promise<number>} task Resolves to the delay before its next turn, or Infinity.
 * @returns {(delay: number) => void} Asks for a turn no later than delay from now.
 */
function job(name, longestRetry, task) {
  /** @type {NodeJS.Timeout | undefined} */
  let timer;
  let [due, running, failed] = [Infinity, false, 0];
  /** @param {number} delay */
  function schedule(delay) {
    due = Math.min(due, Date.now() + delay);
    if (running || due === Infinity) return;
    clearTimeout(timer);
    timer = setTimeout(turn, Math.max(0, due - Date.now())).unref();
  }
  async function turn() {
    [running, due] = [true, Infinity];
    const delay = await task().then((next) => ((failed = 0), next), (error) => {
      warn(name, `${name} failed: ${describe(error)}`);
      return Math.min(SECOND * 2 ** failed++, longestRetry);
    });
    running = false;
    schedule(delay);
  }
  return schedule;
}

// Talking to Weir

/** Reads the settings. No error quotes the URL, which may hold a password. */
function connect() {
  const address = env.WEIR_URL?.trim();
  if (!address) throw new Error('WEIR_URL is not set');
  if (!/^https?:\/\//i.test(address) || !URL.canParse(address)) throw new Error('WEIR_URL is not an http or https URL');
  const tokens = env.WEIR_HOOK_TOKEN || (env.WEIR_HOOK_TOKEN_FILE && readFileSync(env.WEIR_HOOK_TOKEN_FILE, 'utf8'));
  // During a rotation the service takes a list, and n8n may be given the same value.
  const token = tokens?.split(',')[0].trim();
  if (!token) throw new Error('WEIR_HOOK_TOKEN is not set');
  const url = new URL(address);
  const http = url.protocol === 'https:' ? require('node:https') : require('node:http');
  const agent = new http.Agent({ keepAlive: true, timeout: 45 * SECOND });
  return { http, agent, token, base: url.origin + url.pathname.replace(/\/+$/, '') };
}

/** @type {ReturnType<typeof connect>} */
let weir;

/**
 * Every call is safe to repeat, so one that meets a kept-alive socket which the
 * other side has closed is sent once more, on a connection of its own.
 * @param {string} method @param {string} path @param {object} payload @param {AbortSignal} signal
 * @param {(reply: Reply) => boolean} expected Any other reply is an error.
 * @returns {Promise<Reply>}
 */
async function call(method, path, payload, signal, expected = ({ status }) => status === 204) {
  const headers = { authorization: `Bearer ${weir.token}`, 'content-type': 'application/json' };
  /** @param {typeof weir.agent | false} agent @returns {Promise<import('node:http').IncomingMessage[]>} */
  function send(agent) {
    const request = weir.http.request(weir.base + path, { method, headers, agent, signal });
    // The empty listener takes errors that follow the response, which would otherwise end n8n.
    request.on('socket', (socket) => socket.unref()).on('error', () => {}).end(JSON.stringify(payload));
    return once(request, 'response').catch((error) =>
      request.reusedSocket && ['ECONNRESET', 'EPIPE'].includes(error.code) ? send(false) : Promise.reject(error));
  }
  const [response] = await send(weir.agent);
  const body = await text(response).then(JSON.parse).catch(() => undefined);
  const reply = { status: response.statusCode, retryAfter: response.headers['retry-after'], body };
  if (expected(reply)) return reply;
  const detail = JSON.stringify(body?.error?.message ?? 'not a reply from Weir').replaceAll(weir.token, '***');
  throw Object.assign(new Error(`${weir.base} answered ${reply.status}: ${detail.slice(0, 200)}`), { status: reply.status });
}

/** Resolves only to a decision of Weir's: a proxy's 429 is none. @param {object} run @param {AbortSignal} signal */
const admit = (run, signal) => call('POST', '/v1/admit', run, signal, ({ status, body }) =>
  status === 429 ? body?.allowed === false && body.reason === 'limit_reached' : status === 200 && body?.allowed === true);

// The heartbeat

const durableCursors = ['N8N_POLLER_DURABLE_CURSORS_ENABLED', 'N8N_SCHEDULER_ENABLED', 'N8N_SCHEDULER_POLL_TRIGGERS_ENABLED']
  .every((name) => /^(true|1)$/i.test(env[name] ?? '')) && !/^(false|0)$/i.test(env.N8N_USE_WORKFLOW_PUBLICATION_SERVICE ?? '');
const n8nVersion = fromN8n('../package.json')?.version ?? 'unknown';
const identity = { instance, process: randomUUID(), role, n8nVersion, hookVersion: '1', durableCursors, enforcing };
/** @type {Map<string, Tally>} */
const tallies = new Map();
/** Resent unchanged until Weir takes it, so that it counts once. @type {{ sequence: number, unchecked: Tally[] } | undefined} */
let unacknowledged;
let sequence = 0;
let stopping = false;

/** Notes a run that went ahead unchecked. @param {string | null} projectId @param {string} workflowId @param {string} mode */
function tally(projectId, workflowId, mode) {
  const at = new Date(Math.floor(Date.now() / QUARTER_HOUR) * QUARTER_HOUR).toISOString();
  let key = [projectId, workflowId, mode, at].join();
  // Once the table is full, only a total per mode grows.
  if (!tallies.has(key) && tallies.size >= TALLIES_KEPT) [key, projectId, workflowId] = [mode, null, ''];
  const entry = tallies.get(key) ?? { projectId, workflowId, mode, at, runs: 0 };
  entry.runs++;
  tallies.set(key, entry);
}

/** @param {AbortSignal} signal */
async function beat(signal) {
  if (!unacknowledged) {
    const oldest = [...tallies].slice(0, TALLIES_PER_BEAT);
    for (const [key] of oldest) tallies.delete(key);
    unacknowledged = { sequence: ++sequence, unchecked: oldest.map(([, entry]) => entry) };
  }
  const list = unacknowledged;
  await call('POST', '/v1/heartbeat', { ...identity, host: hostname(), stopping, ...list }, signal);
  if (unacknowledged === list) unacknowledged = undefined;
}

const heartbeat = job('The heartbeat', 5 * SECOND, async () => {
  await within(5 * SECOND, beat);
  return tallies.size > 0 ? SECOND : 30 * SECOND;
});

// The directory

/** n8n's TypeORM entity manager. @type {any} */
let db;
let ready = false;
/** Projects that were in the last snapshot, or have asked for the next. @type {Set<string>} */
let listed = new Set();

/** @param {string} entity @param {Record<string, string>} columns Expressions, by the name to give them. */
function select(entity, columns) {
  const query = db.getRepository(entity).createQueryBuilder('t').select([]);
  for (const [name, expression] of Object.entries(columns)) query.addSelect(expression, name);
  return query;
}

async function snapshot() {
  const shares = await select('SharedWorkflow', { id: 'w.id', name: 'w.name', projectId: 't.projectId', role: 't.role' })
    .innerJoin('t.workflow', 'w').getRawMany();
  const members = await select('User', { email: 't.email', role: 'r.slug', disabled: 't.disabled', projectId: 'm.projectId' })
    .innerJoin('t.role', 'r').leftJoin('t.projectRelations', 'm').getRawMany();
  // Read last, so that a project made meanwhile is not missing for the rows above.
  const rows = await select('Project', { id: 't.id', name: 't.name', type: 't.type' }).getRawMany();
  // SQLite stores NUL in a name. Weir cannot, and would refuse the whole snapshot.
  for (const row of [...shares, ...rows]) row.name = row.name.replaceAll('\0', '');
  const [projects, users] = [new Map(), new Map()];
  const workflows = [];
  for (const row of rows) projects.set(row.id, { ...row, workflowCount: 0 });
  for (const { role, ...workflow } of shares) {
    if (!projects.has(workflow.projectId)) continue;
    projects.get(workflow.projectId).workflowCount++;
    if (role === 'workflow:owner') workflows.push(workflow);
  }
  for (const { email, role, disabled, projectId } of members) {
    if (!email) continue; // The owner, until n8n has been set up.
    if (!users.has(email)) users.set(email, { email, role, disabled: Boolean(disabled), projectIds: [] });
    if (projects.has(projectId)) users.get(email).projectIds.push(projectId);
  }
  return { instance, projects: [...projects.values()], workflows, users: [...users.values()] };
}

// A worker never gets n8n.ready, and pushes only on meeting a project that is new to it.
const pushDirectory = job('Sending the directory', 30 * SECOND, () => within(60 * SECOND, async (signal) => {
  const directory = await snapshot();
  await call('PUT', '/v1/directory', directory, signal);
  listed = new Set(directory.projects.map(({ id }) => id));
  return ready ? 60 * SECOND : Infinity;
}));

// The decision

/** Calls to Weir that failed in a row. From FAILURES_TO_PAUSE on, runs do not wait for it: the probe does. */
let failures = 0;

const probe = job('Runs go ahead unchecked, since reaching Weir', SECOND, async () => {
  await within(RUN_DEADLINE, (signal) => admit({ count: false }, signal));
  failures = 0;
  warn('back', 'Weir answers again, and runs are being checked');
  if (role) heartbeat(0);
  if (ready) pushDirectory(SECOND);
  return Infinity;
});

/** Never cached: nothing announces that a workflow has moved. @param {string} workflowId @returns {Promise<Project | undefined>} */
async function projectOf(workflowId) {
  const owners = await select('SharedWorkflow', { id: 'p.id', type: 'p.type' }).innerJoin('t.project', 'p')
    .where("t.workflowId = :workflowId AND t.role = 'workflow:owner'", { workflowId })
    .orderBy('t.createdAt').addOrderBy('p.id').getRawMany();
  const [project] = owners;
  if (owners.length > 1) warn(`owners ${workflowId}`, `Workflow ${workflowId} has ${owners.length} projects; counting it for ${project.id}`);
  if (project && role && !listed.has(project.id)) {
    listed.add(project.id);
    pushDirectory(2 * SECOND);
  }
  return project;
}

/** Resolves to Weir's reply, if there is one; never rejects. @param {Context} n8n @param {string} workflowId @param {string} mode */
async function decide(n8n, workflowId, mode) {
  /** @type {string | null} */
  let projectId = null;
  let asked = false;
  // In a burst the look-up queues for seconds behind n8n's own queries, just when the limit
  // matters most. The run would wait in the same queue, so that time is not held against it.
  const paused = () => !asked && db?.connection?.driver?.master?.waitingCount > 0;
  try {
    return await within(RUN_DEADLINE, async (signal) => {
      db = n8n.dbCollections.Workflow.manager;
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

// What n8n calls

/** @this {Context} @param {{ id?: string } | undefined} workflow @param {string} mode */
async function preExecute(workflow, mode) {
  // Before 2.40, n8n also calls without a workflow: on queueing a run, and on resuming one.
  if (!enforcing || !workflow?.id) return;
  const reply = await decide(this, workflow.id, mode);
  if (reply?.status === 429) throw new RateLimitExceededError(reply);
  if (reply?.body.reason === 'soft_limit') warn(`soft ${reply.projectId}`, reply.body.message);
}

/** @this {Context} */
async function onReady() {
  db = this.dbCollections?.Workflow?.manager;
  ready = true;
  pushDirectory(0);
}

async function onStop() {
  stopping = true;
  if (!role) return;
  await within(SECOND / 2, async (signal) => {
    do await beat(signal);
    while (tallies.size > 0);
  }, { awaited: true }).catch((error) => warn('stop', `The last heartbeat failed: ${describe(error)}`));
}

try {
  weir = connect();
  module.exports = { workflow: { preExecute: [preExecute] }, n8n: { ready: [onReady], stop: [onStop] } };
  if (role) heartbeat(0);
} catch (error) {
  console.error(`[weir] Rate limiting is off in this process: ${describe(error)}`);
}
