//go:build n8n && !linux

package n8ntest

import (
	"errors"
	"syscall"
)

func isolation() *syscall.SysProcAttr { return nil }
func raiseLoopback() error            { return errors.ErrUnsupported }
