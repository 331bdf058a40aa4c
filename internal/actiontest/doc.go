// Package actiontest tests action claims, batches, the canary and incident reports on whole replicas.
package actiontest
