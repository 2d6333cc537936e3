package stage

import (
	"context"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"syscall"
)

// Reading calls use with the file's bytes, and makes no copy for it.
func (f *File) Reading(use func(*io.SectionReader) error) (err error) {
	f.mu.Lock()
	from, path := f.source, f.path
	f.mu.Unlock()
	if path != "" {
		var copied *os.File
		if copied, err = OpenFile(path, syscall.O_RDONLY, 0); err != nil {
			return err
		}
		defer copied.Close()
		from = copied
	}
	return use(io.NewSectionReader(from, 0, f.Size))
}

// HasAt reports whether the file has these bytes at an offset, which counts from
// the end if it is negative. In doubt it says yes, so that no detector is left out.
func (f *File) HasAt(offset int64, want string) bool {
	if offset < 0 {
		offset += f.Size
	}
	if offset < 0 || offset+int64(len(want)) > f.Size {
		return false
	}
	got := make([]byte, len(want))
	return f.Reading(func(r *io.SectionReader) error {
		_, err := r.ReadAt(got, offset)
		return err
	}) != nil || string(got) == want
}

// OldSums returns the file's MD5 and SHA-1, by which some feeds still list files.
func (f *File) OldSums(ctx context.Context) (md5Sum, sha1Sum string, err error) {
	buffer := chunks.Get().(*[chunkSize]byte)
	defer chunks.Put(buffer)
	a, b, check := md5.New(), sha1.New(), sha256.New()
	err = f.Reading(func(r *io.SectionReader) error {
		for all := io.MultiWriter(a, b, check); ctx.Err() == nil; {
			if n, err := io.CopyBuffer(all, io.LimitReader(r, 16*chunkSize), buffer[:]); n == 0 || err != nil {
				return err
			}
		}
		return ctx.Err()
	})
	if err == nil && "sha256:"+hex.EncodeToString(check.Sum(nil)) != f.Digest {
		err = ErrChanged
	}
	return hex.EncodeToString(a.Sum(nil)), hex.EncodeToString(b.Sum(nil)), err
}
