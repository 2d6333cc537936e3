package rulefiles

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/frisk/frisk/protocol"
)

// A kept file ends in a checksum of its name and content, so that a damaged
// one is rebuilt and never trusted.
const checksumSize = 4

func checksum(name string) hash.Hash32 {
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	_, _ = io.WriteString(sum, name)
	return sum
}

// Keep builds a file in scratch, for init's keep. The name should hold a
// format version and a digest of all that the content depends on.
func Keep(name string, write func(io.Writer) error) (protocol.File, error) {
	f, err := os.CreateTemp("", "keep-")
	if err != nil {
		return protocol.File{}, err
	}
	sum := checksum(name)
	out := bufio.NewWriterSize(io.MultiWriter(f, sum), 256<<10)
	if err = errors.Join(write(out), out.Flush()); err == nil {
		_, err = f.Write(sum.Sum(nil))
	}
	if err = errors.Join(err, f.Close()); err != nil {
		_ = os.Remove(f.Name())
		return protocol.File{}, err
	}
	return protocol.File{Name: name, Path: f.Name()}, nil
}

// Kept maps what an earlier start kept under name. It returns false if there
// is no such file or it is damaged.
func Kept(name string) (content []byte, ok bool) {
	dir := os.Getenv("FRISK_CACHE")
	if dir == "" {
		return nil, false
	}
	content, err := Map(protocol.File{Name: name, Path: filepath.Join(dir, name)})
	return content, err == nil
}

// digestRoom holds a Digest, and leaves what follows it aligned.
const digestRoom = 128

// Index maps what write builds from files, or what it built at an earlier start. It
// sets the result's RulesDigest and Keep.
func Index(name string, files []File, result *protocol.InitResult, write func(io.Writer) error) ([]byte, error) {
	content, ok := Kept(name)
	if !ok {
		digest, err := Digest(files)
		if err != nil {
			return nil, err
		}
		kept, err := Keep(name, func(w io.Writer) error {
			fmt.Fprintf(w, "%-*s", digestRoom, digest)
			return write(w)
		})
		if err == nil {
			content, err = Map(kept)
		}
		if err != nil {
			return nil, err
		}
		result.Keep = []protocol.File{kept}
	}
	result.RulesDigest = strings.TrimSpace(string(content[:digestRoom]))
	return content[digestRoom:], nil
}

// Map checks a file made by Keep and maps its content read-only for the life
// of the process. Only the pages that are then used count as memory.
func Map(kept protocol.File) ([]byte, error) {
	f, err := os.Open(kept.Path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	size := info.Size() - checksumSize
	sum := checksum(kept.Name)
	if _, err := io.CopyBuffer(sum, io.LimitReader(f, size), make([]byte, 256<<10)); err != nil {
		return nil, err
	}
	var want uint32
	if binary.Read(f, binary.BigEndian, &want) != nil || want != sum.Sum32() {
		return nil, fmt.Errorf("%s is damaged", kept.Path)
	}
	whole, err := unix.Mmap(int(f.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("mapping %s: %w", kept.Path, err)
	}
	return whole[:size:size], nil
}
