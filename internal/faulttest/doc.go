// Package faulttest holds the tests that break Redis, Postgres and Weir itself, and then check the counts.
//
// A site is real processes under load, with a ledger of every answer. A rig is limiters inside the test process, on
// real stores, with a set clock and with the order of their steps in the test's hands.
//
// Untagged, the tests run briefly from a fixed seed. With the soak tag they run long, from a new seed each time.
// A failed run prints its seed, and WEIR_TEST_SEED repeats it.
package faulttest
