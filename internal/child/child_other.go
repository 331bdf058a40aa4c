//go:build !linux

package child

import "syscall"

func signalOnOrphaned(*syscall.SysProcAttr, syscall.Signal) {}
