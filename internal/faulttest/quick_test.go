//go:build !soak

package faulttest

var size = sizes{seed: 1, replicas: 2, callers: 4, rounds: 1, answers: 150, mixed: 4, histories: 40}
