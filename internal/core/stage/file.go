package stage

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/frisk/frisk/internal/filetype"
	"github.com/frisk/frisk/internal/oserr"
)

// ErrTooLarge is returned for a file past the caller's size limit.
var ErrTooLarge = errors.New("over the size limit")

// ErrNoRoom is returned when the run folder, and not the file, is at fault.
var ErrNoRoom = errors.New("cannot stage a copy")

// ErrChanged is returned for a file that was written to while it was read.
var ErrChanged = errors.New("the file changed while it was being read; scan it again")

const chunkSize = 256 << 10

var chunks = sync.Pool{New: func() any { return new([chunkSize]byte) }}

// File is a snapshot of an artifact: the bytes at Path are those of Digest.
type File struct {
	Digest string
	Size   int64
	Sniffed

	dir    *Dir
	mu     sync.Mutex
	path   string
	source *os.File // to copy from, while there is no path
}

// Copy stages at most limit bytes from r.
func (d *Dir) Copy(ctx context.Context, r io.Reader, limit int64) (*File, error) {
	path := filepath.Join(d.Path, d.Name("file"))
	out, err := OpenFile(path, syscall.O_WRONLY|syscall.O_CREAT|syscall.O_EXCL, 0o400)
	if err != nil {
		return nil, d.writeError(err)
	}
	f := &File{dir: d, path: path}
	err = f.read(ctx, r, limit, out)
	if closeErr := out.Close(); err == nil && closeErr != nil {
		err = d.writeError(closeErr)
	}
	if err != nil {
		f.Remove()
		return nil, err
	}
	return f, nil
}

// Take stages a regular file that the caller can read. With lazy it only hashes
// the file, and leaves the copy to the first call of Path, which a scan that is
// answered from the cache never makes.
func (d *Dir) Take(ctx context.Context, path string, limit int64, lazy bool) (*File, error) {
	// O_NONBLOCK, in case the name has become a FIFO.
	in, err := OpenFile(path, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	f, err := d.take(ctx, in, limit, lazy)
	if err != nil || !lazy {
		in.Close()
	}
	return f, err
}

// TakeOpen stages a regular file that the caller has opened, and will close.
func (d *Dir) TakeOpen(ctx context.Context, in *os.File, limit int64) (*File, error) {
	return d.take(ctx, in, limit, false)
}

func (d *Dir) take(ctx context.Context, in *os.File, limit int64, lazy bool) (*File, error) {
	before, err := in.Stat()
	switch {
	case err != nil:
		return nil, err
	case !before.Mode().IsRegular():
		return nil, &fs.PathError{Op: "open", Path: in.Name(), Err: errors.New("not a regular file")}
	case before.Size() > limit:
		return nil, ErrTooLarge
	}
	f := &File{dir: d, source: in}
	if lazy {
		err = f.read(ctx, in, limit, nil)
	} else {
		f, err = d.Copy(ctx, in, limit)
	}
	if err != nil {
		return nil, err
	}
	if after, err := in.Stat(); err != nil || after.Size() != before.Size() || !after.ModTime().Equal(before.ModTime()) {
		f.Remove()
		return nil, ErrChanged
	}
	return f, nil
}

// OpenFile is os.OpenFile without the calls that try to poll a regular file.
func OpenFile(path string, flags int, mode uint32) (*os.File, error) {
	for {
		fd, err := syscall.Open(path, flags|syscall.O_CLOEXEC, mode)
		if err == nil {
			return os.NewFile(uintptr(fd), path), nil
		}
		if !errors.Is(err, syscall.EINTR) {
			return nil, &fs.PathError{Op: "open", Path: path, Err: err}
		}
	}
}

// read hashes and sniffs r, and copies it to out unless that is nil.
func (f *File) read(ctx context.Context, r io.Reader, limit int64, out *os.File) error {
	buffer := chunks.Get().(*[chunkSize]byte)
	defer chunks.Put(buffer)
	sum := sha256.New()
	hole := false
	for end := false; !end; {
		n, err := fill(r, buffer[:])
		if end = errors.Is(err, io.EOF); err != nil && !end {
			return err
		}
		chunk := buffer[:n]
		if f.Size == 0 {
			f.Sniffed = sniff(chunk)
			f.Plain = end && filetype.IsPlain(chunk)
		}
		if f.Size+int64(n) > limit {
			return ErrTooLarge
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		sum.Write(chunk)
		if out != nil && n > 0 {
			if hole, err = write(out, chunk, f.Size); err != nil {
				return f.dir.writeError(err)
			}
		}
		f.Size += int64(n)
	}
	if hole {
		if err := out.Truncate(f.Size); err != nil {
			return f.dir.writeError(err)
		}
	}
	f.Digest = "sha256:" + hex.EncodeToString(sum.Sum(nil))
	return nil
}

// fill is io.ReadFull, except that it keeps io.ErrUnexpectedEOF for a source
// that was really cut off, such as an upload.
func fill(r io.Reader, buffer []byte) (n int, err error) {
	for n < len(buffer) && err == nil {
		var more int
		more, err = r.Read(buffer[n:])
		n += more
	}
	return n, err
}

// write leaves a hole for a full chunk of zeros, so that disk images and bombs
// cost little disk.
func write(out *os.File, chunk []byte, offset int64) (hole bool, err error) {
	if len(chunk) == chunkSize && chunk[0] == 0 && bytes.Equal(chunk[1:], chunk[:chunkSize-1]) {
		return true, nil
	}
	_, err = out.WriteAt(chunk, offset)
	return false, err
}

func (d *Dir) writeError(err error) error {
	err = oserr.Cause(err)
	return fmt.Errorf("%w in %s: %w; free some space, or set FRISK_RUN_DIR to another folder", ErrNoRoom, d.Root, err)
}

// Path returns the host's read-only copy.
func (f *File) Path(ctx context.Context) (string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.path != "" {
		return f.path, nil
	}
	copied, err := f.dir.Copy(ctx, io.NewSectionReader(f.source, 0, f.Size), f.Size)
	if err != nil {
		return "", err
	}
	if copied.Digest != f.Digest {
		copied.Remove()
		return "", ErrChanged
	}
	f.path = copied.path
	return f.path, nil
}

// Remove deletes the copy. The File must not be used afterwards.
func (f *File) Remove() {
	if f.path != "" {
		_ = syscall.Unlink(f.path) // the run folder's removal is the backstop
	}
	if f.source != nil {
		f.source.Close()
	}
}
