package filetype

import (
	"bytes"
	"slices"
	"unicode/utf8"
)

// spelled are the signatures of containers and programs that text can spell, at an offset
// which counts from the end if it is negative.
var spelled = []struct {
	offset int
	text   string
}{
	{0, "!<arch>"}, {0, "0707"}, {0, "BZh"}, {0, "MZ"}, {0, "conectix"}, {0, "vhdxfile"}, {7, "**ACE**"},
	{512, "EFI PART"}, {64<<10 + 64, "_BHRfS_M"}, {-512, "conectix"},
}

// listWords are those by which a list of packages is known under any name.
var listWords = []string{"lockfile", "__metadata:", "SPDXVersion", "spdxVersion", "SPDXID", "Package:"}

// IsPlain reports whether the whole of a file is text that is no container, program or list
// of packages in disguise. The archive and package plugins' fuzzers hold it to that.
func IsPlain(whole []byte) bool {
	const allowed = 1<<'\t' | 1<<'\n' | 1<<'\v' | 1<<'\f' | 1<<'\r'
	var controls uint32
	for _, b := range whole {
		controls |= 1 << b // with no branch to mispredict at each line
	}
	if controls&^allowed != 0 {
		return false
	}
	for _, s := range spelled {
		at := s.offset
		if at < 0 {
			at += len(whole)
		}
		if at >= 0 && at < len(whole) && bytes.HasPrefix(whole[at:], []byte(s.text)) {
			return false
		}
	}
	// A tar has no signature but its header's checksum, in octal.
	if len(whole) >= 512 && len(bytes.Trim(whole[148:156], " 01234567")) == 0 && len(bytes.TrimSpace(whole[148:156])) > 0 {
		return false
	}
	head := whole[:min(len(whole), 4<<10)]
	start := bytes.TrimSpace(bytes.TrimPrefix(head, []byte("\ufeff")))
	isData := len(start) > 0 && (start[0] == '{' || start[0] == '<')
	return !isData && utf8.Valid(whole) && !slices.ContainsFunc(listWords, func(word string) bool { return bytes.Contains(head, []byte(word)) })
}

// SourceNames are patterns for files of code and prose that no package manager reads, but
// for setup.py.
var SourceNames = []string{
	"*.js", "*.ts", "*.go", "*.py", "*.c", "*.h", "*.md", "*.mjs", "*.cjs", "*.mts", "*.cts", "*.jsx", "*.tsx", "*.pyi", "*.cc", "*.cpp", "*.hpp",
	"*.s", "*.rs", "*.java", "*.kt", "*.cs", "*.rb", "*.php", "*.pl", "*.pm", "*.sh", "*.css", "*.scss", "*.rst",
}
