package catalog

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"time"
)

const module = "github.com/frisk/frisk"

// release is set by the linker in the builds of make dist.
var release string

// Version is frisk's version: the release's, or else what the go command recorded.
func Version() string { return version() }

var version = sync.OnceValue(func() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		// In a program that embeds frisk, it is a dependency.
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module && m.Version != "" && m.Version != "(devel)" {
				return m.Version
			}
		}
	}
	return "devel"
})

// buildDigest stands for the built-ins' code in reports and cache keys. Hashing
// the whole binary would slow every start, so it covers the first pages, where
// the linker puts the build id, and the size and time in case it put none.
var buildDigest = sync.OnceValue(func() string {
	sum := sha256.New()
	if err := describeImage(sum); err != nil {
		fmt.Fprint(sum, os.Getpid(), time.Now()) // matches no other run
	}
	return fmt.Sprintf("sha256:%x", sum.Sum(nil))
})

func describeImage(w io.Writer) error {
	path := "/proc/self/exe" // still this image after an upgrade in place
	if runtime.GOOS != "linux" {
		path, _ = os.Executable()
	}
	image, err := os.Open(path)
	if err != nil {
		return err
	}
	defer image.Close()
	info, err := image.Stat()
	if err != nil {
		return err
	}
	fmt.Fprintln(w, info.Size(), info.ModTime().UnixNano())
	_, err = io.CopyN(w, image, 32<<10)
	return err
}
