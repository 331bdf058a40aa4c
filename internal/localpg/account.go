package localpg

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"syscall"
)

// account is who runs Postgres's programs. The zero value is the current user. Postgres refuses to run as root.
type account struct{ credential *syscall.Credential }

// accountFor picks, for root, the owner of the cluster in dir if it has one, or else an unprivileged user.
func accountFor(dir string) (account, error) {
	if os.Geteuid() != 0 {
		return account{}, nil
	}
	if info, err := os.Stat(dir); err == nil {
		if owner := info.Sys().(*syscall.Stat_t); owner.Uid != 0 {
			return account{&syscall.Credential{Uid: owner.Uid, Gid: owner.Gid}}, nil
		}
	}
	// The user behind sudo comes before nobody since, on macOS, only that user can reach its own home.
	for _, name := range []string{"postgres", os.Getenv("SUDO_USER"), "nobody"} {
		found, err := user.Lookup(name)
		if err != nil || found.Uid == "0" {
			continue
		}
		uid, uidErr := strconv.ParseInt(found.Uid, 10, 64)
		gid, gidErr := strconv.ParseInt(found.Gid, 10, 64)
		return account{&syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}, errors.Join(uidErr, gidErr)
	}
	return account{}, errors.New("root may not run Postgres, and there is no user postgres or nobody to run it as")
}

// command keeps the caller's environment out: it holds secrets, and PG variables would change the server.
func (a account) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = "/"
	cmd.Env = []string{"LC_ALL=C", "TZ=UTC", "PATH=/usr/bin:/bin", "LD_LIBRARY_PATH=" + os.Getenv("LD_LIBRARY_PATH")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: a.credential}
	return cmd
}

// own hands the account a tree that root has just made, or restored from a copy.
func (a account) own(dir string) error {
	if a.credential == nil {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	return fs.WalkDir(root.FS(), ".", func(path string, _ fs.DirEntry, err error) error {
		if err == nil {
			err = root.Lchown(path, int(a.credential.Uid), int(a.credential.Gid))
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil // removed by a server that is still shutting down
		}
		return err
	})
}
