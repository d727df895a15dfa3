package sandbox

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// journalHeader keeps the sandbox from writing into a file that is not its own.
const journalHeader = "kiln sandbox journal 1\n"

// journal is the state file: after its header, a line of changes for each call.
// A line is written before the call is answered, so a killed process loses
// nothing that it acknowledged. It is not synced, as the disk is not simulated.
type journal struct {
	path    string
	lock    *os.File
	file    *os.File
	size    int64
	changes int // in the file, or since the last attempt to compact it
}

func openJournal(path string, apply func(change)) (*journal, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(path+".lock", os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	j := &journal{path: path, lock: lock}
	if err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		err = fmt.Errorf("%s is in use by another sandbox: %w", path, err)
	} else if j.file, err = os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600); err == nil {
		err = j.replay(apply)
	}
	if err != nil {
		_ = j.close()
		return nil, err
	}
	return j, nil
}

func (j *journal) replay(apply func(change)) error {
	lines := bufio.NewReader(j.file)
	header, err := lines.ReadString('\n')
	if errors.Is(err, io.EOF) && strings.HasPrefix(journalHeader, header) {
		return j.write([]byte(journalHeader))
	}
	if header != journalHeader {
		return fmt.Errorf("%s is not a sandbox state file", j.path)
	}
	j.size = int64(len(header))
	for number := 2; ; number++ {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			// A line without its end belongs to a call that was never answered.
			return j.file.Truncate(j.size)
		}
		var changes []change
		if err == nil {
			err = json.Unmarshal(line, &changes)
		}
		if err != nil {
			return fmt.Errorf("%s, line %d: %w", j.path, number, err)
		}
		for _, ch := range changes {
			apply(ch)
		}
		j.size += int64(len(line))
		j.changes += len(changes)
	}
}

func (j *journal) append(changes []change) error {
	j.changes += len(changes)
	return j.write(append(encode(changes), '\n'))
}

// write starts at the end of the last whole line, over what a failed write left.
func (j *journal) write(line []byte) error {
	if _, err := j.file.WriteAt(line, j.size); err != nil {
		return err
	}
	j.size += int64(len(line))
	return nil
}

// compact rewrites the file once most of it is history, which keeps both its
// size and the average cost of a call in proportion.
func (j *journal) compact(db *store) {
	if j.changes < 4*db.rows+5000 {
		return
	}
	j.changes = db.rows
	if err := j.rewrite(db); err != nil {
		slog.Warn("The sandbox could not compact its state", "error", err)
	}
}

func (j *journal) rewrite(db *store) error {
	file, err := os.OpenFile(j.path+".new", os.O_CREATE|os.O_RDWR|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	data := []byte(journalHeader)
	for name, t := range db.tables {
		for id, row := range t.rows {
			data = append(append(data, encode([]change{{name, id, row}})...), '\n')
		}
	}
	if _, err = file.Write(data); err == nil {
		err = os.Rename(file.Name(), j.path)
	}
	if err != nil {
		return errors.Join(err, file.Close(), os.Remove(file.Name()))
	}
	old := j.file
	j.file, j.size = file, int64(len(data))
	return old.Close()
}

func (j *journal) close() error {
	if j.lock == nil {
		return nil
	}
	err := errors.Join(j.file.Close(), j.lock.Close())
	j.lock = nil
	return err
}
