// Logging, deadlines and background jobs.
'use strict';

const SECOND = 1000;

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

module.exports = { SECOND, describe, job, warn, within };
