package stage

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/gabriel-vasile/mimetype"

	"github.com/frisk/frisk/internal/filetype"
	"github.com/frisk/frisk/internal/shellname"
)

const (
	sniffSize   = 3072
	unknownType = "application/octet-stream"
)

// binaryTypes are the archives and executables. Their subtypes count too.
var binaryTypes = []string{
	"application/zip", "application/x-tar", "application/gzip", "application/x-bzip2",
	"application/x-xz", "application/zstd", "application/x-7z-compressed",
	"application/vnd.rar", "application/x-archive", "application/x-cpio",
	"application/x-rpm", "application/x-elf", "application/x-mach-binary",
	"application/vnd.microsoft.portable-executable",
}

// Sniffed is what a file's first bytes say of it.
type Sniffed struct {
	ContentType string
	// Also is another type that brings a duty, such as zip for a jar, or "".
	Also string
	// Document is the type of document that a lenient program would take it for, or "".
	Document string
	// Script is the type that its #! line gives it, besides shell, or "".
	Script string
	// Binary is set for a recognised archive or executable.
	Binary bool
	// Plain is set for a small file that filetype.IsPlain accepts.
	Plain bool
	// SniffErr is set if the type could not be worked out.
	SniffErr error
}

func sniff(head []byte) (s Sniffed) {
	// mimetype is the one parser that runs in the host, so it may fail only this file.
	defer func() {
		if cause := recover(); cause != nil {
			s = Sniffed{ContentType: unknownType, SniffErr: fmt.Errorf("its type could not be worked out, so a detector may have missed it: %v", cause)}
		}
	}()
	whole := len(head) < sniffSize
	head = head[:min(len(head), sniffSize)]
	if shellname.IsShell(shellname.Interpreter(head)) { // mimetype misses many spellings
		return Sniffed{ContentType: filetype.Shell}
	}
	found := mimetype.Detect(head)
	s.Also, s.Script = filetype.BySignature(head), filetype.RunBy(shellname.Interpreter(head))
	for m := found; m != nil; m = m.Parent() {
		s.Binary = s.Binary || slices.Contains(binaryTypes, m.String())
		if m != found && filetype.Obligations([]string{m.String()}) != nil {
			s.Also = m.String()
		}
	}
	switch s.ContentType, _, _ = strings.Cut(found.String(), ";"); {
	case s.ContentType == "text/x-shellscript" && strings.HasSuffix(shellname.Interpreter(head), "csh"):
		s.ContentType = "text/x-csh" // another language
	case s.ContentType == "text/x-shellscript":
		s.ContentType = filetype.Shell
	case strings.HasPrefix(s.ContentType, "application/vnd.cyclonedx"):
		s.Also = filetype.SBOM
	}
	// A few magic letters in front do not stop a shell from running the text
	// that follows, so text is never taken for a binary.
	s.Binary = s.Binary && bytes.ContainsFunc(head, func(r rune) bool { return r < '\t' })
	// In an archive, what looks like a document is its first member.
	if !s.Binary || filetype.Obligations([]string{s.ContentType, s.Also}) == nil {
		s.Document = filetype.DocumentByHead(head, s.ContentType, whole)
	}
	return s
}
