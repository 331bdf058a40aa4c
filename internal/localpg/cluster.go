package localpg

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/weir-limiter/weir/internal/child"
)

// cluster is a directory with Postgres's files under data/ and the superuser's password beside them.
type cluster struct {
	dir     string
	bin     string
	account account
}

// openCluster returns the cluster in dir, which it creates if need be.
func openCluster(ctx context.Context, dir string, durable bool) (c cluster, err error) {
	c.dir = dir
	if c.account, err = accountFor(dir); err != nil {
		return c, err
	}
	version, err := os.ReadFile(filepath.Join(dir, "data", "PG_VERSION"))
	isNew := errors.Is(err, fs.ErrNotExist)
	if err != nil && !isNew {
		return c, err
	}
	if c.bin, err = findPrograms(ctx, c.account, strings.TrimSpace(string(version))); err != nil {
		return c, err
	}
	if !isNew {
		return c, c.account.own(dir)
	}
	// The cluster gets its name only when whole, so an interrupted first start leaves nothing in the way.
	draft := c
	draft.dir += ".new"
	if err := draft.create(ctx, durable); err != nil {
		return c, err
	}
	return c, os.Rename(draft.dir, dir)
}

func (c cluster) create(ctx context.Context, durable bool) error {
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return err
	}
	handle, err := c.claim(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = handle.Close() }()
	if err := os.RemoveAll(filepath.Join(c.dir, "data")); err != nil {
		return err
	}
	if err := writeSynced(filepath.Join(c.dir, "password"), rand.Text()); err != nil {
		return err
	}
	if err := c.account.own(c.dir); err != nil {
		return err
	}

	locale := "C.UTF-8"
	if runtime.GOOS == "darwin" {
		locale = "en_US.UTF-8"
	}
	args := []string{
		"--pgdata", c.pathForChild("data"), "--username", superuser, "--pwfile", c.pathForChild("password"),
		"--auth", "scram-sha-256", "--encoding", "UTF8", "--locale", locale,
	}
	if !durable {
		args = append(args, "--no-sync")
	}
	var complaints bytes.Buffer
	cmd := c.command(ctx, handle, "initdb", args...)
	cmd.Stderr = &complaints
	process, err := child.Start(cmd, syscall.SIGTERM)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { process.Signal(syscall.SIGTERM) })()
	if err := process.Wait(); err != nil {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return fmt.Errorf("initdb: %w: %s", err, bytes.TrimSpace(complaints.Bytes()))
	}
	return nil
}

// command prepares one of Postgres's programs, which outlives ctx. It inherits handle, from claim, as descriptor 3.
func (c cluster) command(ctx context.Context, handle *os.File, program string, args ...string) *exec.Cmd {
	cmd := c.account.command(context.WithoutCancel(ctx), filepath.Join(c.bin, program), args...)
	cmd.ExtraFiles = []*os.File{handle}
	return cmd
}

// pathForChild is how a command reaches a file of the cluster. Another account may be barred from the folders above,
// as from /root, so on Linux it goes through the inherited descriptor and never passes them.
func (c cluster) pathForChild(name string) string {
	if c.account.credential != nil && runtime.GOOS == "linux" {
		return "/proc/self/fd/3/" + name
	}
	return filepath.Join(c.dir, name)
}

func writeSynced(path, text string) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_TRUNC|os.O_SYNC|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
