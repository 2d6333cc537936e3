package rulefiles

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// clockTick is longer than the step of the clock that stamps files.
const clockTick = 20 * time.Millisecond

// Stamp returns a hex digest that changes whenever salt or any of the files
// does, without reading them. It covers each inode's change time, which, unlike
// the modification time, no program can set back. Take it before reading the
// files, so that a change during the read gives a new stamp next time.
func Stamp(salt string, files []File) (string, error) {
	sum := sha256.New()
	fmt.Fprintf(sum, "%q\n", salt)
	var latest time.Time
	for _, file := range files {
		if changed, err := describe(sum, file.Path); err != nil {
			return "", err
		} else if changed.After(latest) {
			latest = changed
		}
	}
	// A second write within the same tick would leave the stamp as it is.
	time.Sleep(min(clockTick, time.Until(latest.Add(clockTick))))
	return hex.EncodeToString(sum.Sum(nil)), nil
}

// Digest returns "sha256:" and a digest of the files' content alone, so that it is
// the same wherever they lie and whenever they were copied.
func Digest(files []File) (string, error) {
	sums := make([][]byte, len(files))
	for i, file := range files {
		f, err := os.Open(file.Path)
		if err != nil {
			return "", err
		}
		sum := sha256.New()
		_, err = io.Copy(sum, f)
		if f.Close(); err != nil {
			return "", err
		}
		sums[i] = sum.Sum(nil)
	}
	return Combine(sums), nil
}

// Combine is Digest for files of which the caller has the SHA-256.
func Combine(sums [][]byte) string {
	slices.SortFunc(sums, bytes.Compare)
	return fmt.Sprintf("sha256:%x", sha256.Sum256(bytes.Join(slices.CompactFunc(sums, bytes.Equal), nil)))
}

// StampPaths is Stamp for files that may be absent. It does not wait, and returns when the
// latest of them changed.
func StampPaths(paths []string) (stamp string, latest time.Time) {
	sum := sha256.New()
	for _, path := range paths {
		if changed, err := describe(sum, path); err != nil {
			fmt.Fprintln(sum, err)
		} else if changed.After(latest) {
			latest = changed
		}
	}
	return hex.EncodeToString(sum.Sum(nil)), latest
}

func describe(w io.Writer, path string) (changed time.Time, err error) {
	var st unix.Stat_t
	if err := unix.Stat(path, &st); err != nil {
		return changed, fmt.Errorf("%s: %w", path, err)
	}
	fmt.Fprintf(w, "%q %d %d %d %d %d\n", path, st.Dev, st.Ino, st.Size, st.Mtim.Nano(), st.Ctim.Nano())
	return time.Unix(st.Ctim.Unix()), nil
}
