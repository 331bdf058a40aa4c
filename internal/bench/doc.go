// Package bench times Weir beside its peers, on real Redis and Postgres. It is a
// module of its own, so that the peers stay out of Weir's go.mod.
//
// A benchmark prints each figure beside its target. It fails on a wrong answer,
// never on a slow one. docs/performance.md has the method and the current figures.
package bench
