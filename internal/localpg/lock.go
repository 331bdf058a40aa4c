package localpg

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

func tryLock(file *os.File) error {
	err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return ErrInUse
	}
	return err
}

// unlock does not leave it to Close, since a child that is just being forked holds a copy of the descriptor.
func unlock(file *os.File) {
	_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN)
	_ = file.Close()
}

// claim opens and locks the cluster's directory. Every Postgres process inherits that lock, so it is free exactly
// when the last of them has gone. The caller holds postgres.lock: whatever still runs has lost its parent, and is stopped.
func (c cluster) claim(ctx context.Context) (*os.File, error) {
	handle, err := os.Open(c.dir)
	if err != nil {
		return nil, err
	}
	if err := c.evict(ctx, handle); err != nil {
		_ = handle.Close()
		return nil, err
	}
	return handle, nil
}

func (c cluster) evict(ctx context.Context, handle *os.File) error {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	pidFile := filepath.Join(c.dir, "data", "postmaster.pid")
	pid, port := readPidFile(pidFile)
	err := tryLock(handle)
	if errors.Is(err, ErrInUse) && pid > 1 {
		_ = syscall.Kill(pid, syscall.SIGQUIT)
	}
	for errors.Is(err, ErrInUse) {
		select {
		case <-ctx.Done():
			return fmt.Errorf("wait for the previous server to exit: %w", ctx.Err())
		case <-time.After(pollInterval):
			err = tryLock(handle)
		}
	}
	if err != nil {
		return err
	}
	// After a crash or a reboot the recorded id may be a stranger's, and Postgres would refuse to start.
	// If the recorded port answers, someone may have started the server by hand: Postgres is left to judge.
	if port != "" && answers(port) {
		return nil
	}
	return os.RemoveAll(pidFile)
}

// readPidFile returns zero values for what is not recorded.
func readPidFile(path string) (pid int, port string) {
	text, _ := os.ReadFile(path)
	lines := strings.Split(string(text), "\n")
	if len(lines) < 4 {
		return 0, ""
	}
	pid, _ = strconv.Atoi(lines[0])
	return pid, lines[3]
}

func answers(port string) bool {
	conn, err := net.DialTimeout("tcp", net.JoinHostPort("127.0.0.1", port), time.Second)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}
