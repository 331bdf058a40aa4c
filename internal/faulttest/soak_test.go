//go:build soak

package faulttest

import "math/rand/v2"

var size = sizes{seed: 1 + rand.Uint64N(1e9), replicas: 3, callers: 16, rounds: 4, answers: 2000, mixed: 40, histories: 1000}
