// Package limiter decides whether a project may start a run, against daily,
// weekly, monthly and yearly limits, and counts the runs that it allows.
//
// Redis decides: one Lua script checks and counts, so a hard limit of N admits
// exactly N runs across any number of processes. Concurrent callers share script
// calls. A [Store] is the record: [Limiter.Flush] copies counts to it, and a
// project that Redis lacks is loaded from it, never assumed to be at zero.
// Package persist has the Store for Postgres; [MemoryStore] serves tests.
//
// A program makes one [Limiter], calls [Limiter.Admit] before each run, calls
// Flush every few seconds and before it exits, and calls [Limiter.Push] after it
// changes a policy in the Store.
//
// Admit has no error to handle. If a store fails or the timeout passes, the run
// is allowed with reason [FailOpen]: a quota is not worth an outage.
//
// # Segments
//
// A [Segment] is what one load of a project's record counted on one local day.
// Its count only grows, so saving it late, twice or from two processes is
// harmless. Each Limiter also remembers the highest count that it was told for a
// segment, and flushes that too: Redis covers a lost process, and the processes
// cover a lost Redis.
package limiter
