package feeds

import (
	"archive/zip"
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/frisk/frisk/internal/rulefiles"
)

// Real feeds shrink about tenfold, and the largest unpacks to about 1 GiB.
const (
	maxUnpacked = 4 << 30
	maxRatio    = 200
	anyRatio    = 16 << 20 // up to this size, the ratio does not matter
	maxMembers  = 1000
	maxLine     = 1 << 20
)

// budget is a reader that ends with ctx, or when a file has unpacked too much.
type budget struct {
	ctx  context.Context
	r    io.Reader
	left int64
}

func (b *budget) Read(p []byte) (int, error) {
	if b.left < 0 {
		return 0, fmt.Errorf("is larger than %d GiB or unpacks to over %d times its size; split or unpack it", maxUnpacked>>30, maxRatio)
	}
	if err := b.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := b.r.Read(p)
	b.left -= int64(n)
	if err != nil && !errors.Is(err, io.EOF) {
		err = damaged(err)
	}
	return n, err
}

// damaged does not wrap err, which the JSON decoder would take for its own.
func damaged(err error) error {
	return errors.New("is cut short or damaged (" + err.Error() + "); download it again")
}

// addFile reads the feed in a file, or each feed in a zip. It returns only the
// faults of the container; a feed reports its own.
func (b *builder) addFile(ctx context.Context, file rulefiles.File) error {
	f, err := os.Open(file.Path)
	if err != nil {
		return fmt.Errorf("cannot be read: %w", err)
	}
	defer f.Close()
	in := &budget{ctx: ctx, r: f, left: min(maxUnpacked, max(anyRatio, maxRatio*file.Info.Size()))}
	var magic [4]byte
	_, _ = f.ReadAt(magic[:], 0) // a shorter file is no container
	switch {
	case string(magic[:]) == "PK\x03\x04" || string(magic[:]) == "PK\x05\x06":
		return b.addZip(f, file, in)
	case string(magic[:2]) == "\x1f\x8b":
		if in.r, err = gzip.NewReader(f); err != nil {
			return damaged(err)
		}
	}
	b.addFeed(file.Path, file, in)
	return nil
}

func (b *builder) addZip(f *os.File, file rulefiles.File, in *budget) error {
	archive, err := zip.NewReader(f, file.Info.Size())
	if err != nil {
		return damaged(err)
	}
	if slices.ContainsFunc(archive.File, func(m *zip.File) bool { return m.Name == "[Content_Types].xml" || m.Name == "mimetype" }) {
		return errors.New("is an office document, not a feed; save the sheet as CSV")
	}
	members := slices.DeleteFunc(archive.File, func(m *zip.File) bool {
		return m.FileInfo().IsDir() || !isFeedName(path.Base(m.Name))
	})
	if len(members) == 0 || len(members) > maxMembers {
		return fmt.Errorf("holds %d files, where a zipped feed has 1 to %d", len(members), maxMembers)
	}
	for _, member := range members {
		name := file.Path + "!" + member.Name
		if member.Flags&1 != 0 {
			b.problem(name, errors.New("is encrypted; unpack it first"))
			continue
		}
		content, err := member.Open()
		if err != nil {
			b.problem(name, fmt.Errorf("cannot be unpacked (%w); unpack it first", err))
			continue
		}
		in.r = content
		b.addFeed(name, file, in)
		_ = content.Close()
		if in.left < 0 {
			break
		}
	}
	return nil
}

// read tells JSON from lines of text by the first bytes.
func (f *feed) read(r io.Reader) error {
	text := bufio.NewReaderSize(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), 64<<10)
	head, _ := text.Peek(4096) // an error comes again with the next read
	start := bytes.ToLower(bytes.Join(bytes.Fields(head), nil))
	begins := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(p string) bool { return bytes.HasPrefix(start, []byte(p)) })
	}
	switch {
	case bytes.IndexByte(head, 0) >= 0:
		return errors.New("is not text; a feed is CSV, JSON or a list, plain or in one zip or gzip, and UTF-16 needs a byte-order mark")
	case begins("<?xml", "<response", "<stix") && !bytes.Contains(start, []byte("<html")):
		return errors.New("is XML, not a feed; export MISP as JSON or CSV, and STIX as version 2. If it is an error page, fetch it again")
	case begins("<!", "<?xml", "<html", "<head", "<body", "<title", "<meta", "<script", "<div", "<h1", "<center", "<p>", "<pre", "<br"):
		return errors.New("is a web page, not a feed; the download probably failed, so fetch it again")
	case begins(`{"`, "{}", "[{", `["`, "[]", "[["):
		head, _ = text.Peek(text.Size())
		return f.readJSON(text, head)
	}
	return f.readText(newLines(text))
}
