package store

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
)

// writeDurably replaces a file whole with what fill writes, so that a crash leaves the old or the new.
// A new file is for its owner alone; an old one keeps its mode and owner.
func writeDurably(path string, fill func(*os.File) error) error {
	path = resolved(path)
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(fill(file), copyAccess(path, file), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func copyAccess(from string, to *os.File) error {
	info, err := os.Stat(from)
	if err != nil {
		return nil // there is nothing to copy
	}
	owner := info.Sys().(*syscall.Stat_t)
	return errors.Join(to.Chmod(info.Mode().Perm()), to.Chown(int(owner.Uid), int(owner.Gid)))
}

// resolved follows symbolic links, if the file exists.
func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}
