package clamd

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/filetype"
	"github.com/frisk/frisk/internal/front/daemon"
	"github.com/frisk/frisk/protocol"
)

// This file gives what frisk calls a problem the names that clamd's clients know.

// Reply is how to answer for an incomplete file. Of several causes, the first here decides:
// a file must not get by a failure because it is also encrypted.
type Reply int

// The replies.
const (
	replyError Reply = iota
	replyFound
	replyOK
)

// ParseIncomplete reads a list of CAUSE=error|found|ok.
func ParseIncomplete(choices []string) (map[protocol.Cause]Reply, error) {
	replies := map[protocol.Cause]Reply{}
	for _, choice := range choices {
		name, word, _ := strings.Cut(strings.ToLower(choice), "=")
		cause, reply := protocol.Cause(strings.TrimSpace(name)), slices.Index([]string{"error", "found", "ok"}, strings.TrimSpace(word))
		if !slices.Contains(result.Causes, cause) || reply < 0 {
			return nil, errors.New(choice + ": write CAUSE=error, found or ok, where CAUSE is one of " + strings.Trim(fmt.Sprint(result.Causes), "[]"))
		}
		replies[cause] = Reply(reply)
	}
	return replies, nil
}

var encryptedNames = map[string]string{
	"application/zip": "Zip", "application/vnd.rar": "RAR", "application/x-7z-compressed": "7Zip", "application/pdf": "PDF", filetype.Compound: "OLE2",
}

// limitNames go by the flag or the words in a problem's message.
var limitNames = []struct{ mention, name string }{
	{"--max-depth", "MaxRecursion"}, {"nest", "MaxRecursion"}, {"--max-members", "MaxFiles"}, {"member limit", "MaxFiles"},
	{"--max-size", "MaxFileSize"}, {"over the size limit", "MaxFileSize"}, {"ClamAV's size limit", "MaxFileSize"},
}

func heuristic(p daemon.Problem) string {
	switch p.Cause {
	case protocol.CauseEncrypted:
		for _, contentType := range p.Types {
			if name := encryptedNames[contentType]; name != "" {
				return "Heuristics.Encrypted." + name
			}
		}
		return "Heuristics.Encrypted.Other"
	case protocol.CauseLimit:
		if p.Kind == result.KindTimeout {
			return "Heuristics.Limits.Exceeded.MaxScanTime"
		}
		for _, row := range limitNames {
			if strings.Contains(p.Message, row.mention) {
				return "Heuristics.Limits.Exceeded." + row.name
			}
		}
		return "Heuristics.Limits.Exceeded.MaxScanSize"
	}
	return "Heuristics.Incomplete." + strings.ToUpper(string(p.Cause[:1])) + string(p.Cause[1:]) // ClamAV has no name for it
}

const macroFinding = "document:macro"

func macroName(f *result.Finding) string {
	if strings.Contains(f.Description, "Excel 4") {
		return "Heuristics.OLE2.ContainsMacros.XLM"
	}
	return "Heuristics.OLE2.ContainsMacros.VBA"
}

func macros(tree result.Tree) []string {
	for _, a := range tree {
		for i := range a.Findings {
			if f := &a.Findings[i]; f.ID == macroFinding && !f.Ignored {
				return []string{macroName(f)}
			}
		}
	}
	return nil
}
