package clamav

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/frisk/frisk/protocol"
)

const (
	// largestFile is the most that libclamav can address.
	largestFile = math.MaxInt32 - 2
	// scanFactor is ClamAV's own ratio of all that it unpacks to one file.
	scanFactor = 4
)

type engine struct {
	lib    *library
	handle uintptr
	tiny   tinyIndex

	mu        sync.Mutex
	fileLimit int64
}

func newEngine(lib *library) (*engine, error) {
	e := &engine{lib: lib, handle: lib.newEngine()}
	if e.handle == 0 {
		return nil, errors.New("libclamav could not make an engine; raise the plugin's memory limit")
	}
	lib.onAlert(e.handle, callbacks().alert)
	lib.onLayer(e.handle, callbacks().layer)
	lib.onMember(e.handle, callbacks().member)
	return e, errors.Join(
		e.adaptTo15(),
		lib.check("setting the temporary folder", lib.setString(e.handle, fieldTempDir, os.TempDir())),
		// The host has a cache. This one costs an MD5 of every file, and would
		// remember as clean a file that the engine gave up on.
		lib.check("turning off the cache", lib.setNumber(e.handle, fieldDisableCache, 1)),
		// At these limits a regular expression fails without a word. Without them, one
		// that runs away meets the call's deadline or the memory limit.
		lib.check("raising the limit on matching", lib.setNumber(e.handle, fieldPCREMatches, math.MaxUint32)),
		lib.check("raising the limit on backtracking", lib.setNumber(e.handle, fieldPCREDepth, math.MaxUint32)),
	)
}

func (e *engine) adaptTo15() error {
	if !e.lib.is15 {
		return nil
	}
	// Every load lists the folder, and fails if it cannot. Only a database that comes with a
	// .sign file needs what is in it, so a missing one is replaced by one with nothing.
	folder := cmp.Or(e.lib.certificates, e.lib.text(e.handle, fieldCertificates, nil))
	if _, err := os.ReadDir(folder); errors.Is(err, fs.ErrNotExist) && e.lib.certificates == "" {
		folder = os.TempDir()
	} else if err != nil {
		return fmt.Errorf("ClamAV's certificates: %w; name their folder as certs in [plugins.clamav.config]", err)
	}
	return errors.Join(
		e.lib.check("setting the certificates", e.lib.setString(e.handle, fieldCertificates, folder)),
		// The allowance needs each scan to unpack into a folder of its own, as before 1.5.
		e.lib.check("setting a folder for each scan", e.lib.setNumber(e.handle, fieldScanFolders, 1)),
	)
}

// limitSize sets the size limits, which belong to the engine and not to a scan.
// Past all but the first two, it would skip a step without a word.
func (e *engine) limitSize(limit int64) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if limit == e.fileLimit {
		return nil
	}
	status := e.lib.setNumber(e.handle, fieldScanSize, scanFactor*limit)
	for _, f := range []field{
		fieldFileSize, fieldEmbeddedPE, fieldHTMLNormalize, fieldHTMLNoTags, fieldScriptNormalize, fieldPCREFileSize,
	} {
		status = max(status, e.lib.setNumber(e.handle, f, limit))
	}
	if status == statusClean {
		e.fileLimit = limit
	}
	return e.lib.check("setting ClamAV's size limits", status)
}

// finish compiles the engine with one more signature, for random bytes, and has
// it find them in a gzip file. With a temporary folder that it cannot use,
// libclamav would call every file clean.
func (e *engine) finish(scratch string) error {
	const name = "Frisk.SelfTest"
	secret := []byte(rand.Text())
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.NoCompression)
	_, err := w.Write(secret)
	db, sample := filepath.Join(scratch, "self-test.hsb"), filepath.Join(scratch, "self-test.gz")
	if err := errors.Join(err, w.Close(),
		os.WriteFile(db, fmt.Appendf(nil, "%x:%d:%s\n", sha256.Sum256(secret), len(secret), name), 0o600),
		os.WriteFile(sample, packed.Bytes(), 0o600),
	); err != nil {
		return fmt.Errorf("writing ClamAV's self-test: %w", err)
	}
	var report loadReport
	if !e.add(database{name: db, path: db}, &report) {
		return fmt.Errorf("ClamAV failed its self-test: %s", report.problems[0])
	}
	if status, said := listen(func() int32 { return e.lib.compile(e.handle) }); status != statusClean {
		return fmt.Errorf("compiling the signatures: %s", strings.Join(append(said.errors, e.lib.describe(status)), "; "))
	}
	result, err := e.analyze(context.Background(), &protocol.AnalyzeParams{Artifact: protocol.Artifact{Path: sample}})
	if err != nil {
		return fmt.Errorf("ClamAV failed its self-test: %w", err)
	}
	if !slices.ContainsFunc(result.Findings, func(f protocol.Finding) bool { return strings.Contains(f.ID, name) }) {
		return fmt.Errorf("ClamAV failed its self-test: it missed a known file %q; check that %s is writable and not full",
			result.Incomplete, os.TempDir())
	}
	return nil
}
