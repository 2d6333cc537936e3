package scan

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	"github.com/frisk/frisk/internal/confine/supervisor"
	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/core/stage"
	"github.com/frisk/frisk/internal/oserr"
	"github.com/frisk/frisk/internal/safetext"
	"github.com/frisk/frisk/protocol"
)

// What one plugin may ask for on behalf of one artifact.
const (
	maxRounds     = 100
	maxNeeds      = 20_000
	maxNeedBytes  = 1 << 30
	maxEntryBytes = 16 << 20 // of the names in listed folders
)

// Surroundings are the files around an artifact: a scanned folder, or a container's members.
type Surroundings interface {
	// Find stages the file, or lists the folder, at a path from the folder that holds place.
	Find(ctx context.Context, run *stage.Dir, limit int64, place, name string) (Neighbour, error)
}

// treePath is n's place as a plugin is told it.
func (n *node) treePath() string {
	if n.parent != nil {
		return rooted(n.place)[1:]
	}
	return safetext.UTF8(n.place)
}

// Neighbour is a file, or else a folder.
type Neighbour struct {
	File    *stage.File
	Entries []string
	// borrowed marks a file that is staged for its own scan too.
	borrowed bool
}

// IsAbsent reports whether an error from Find means that nothing has the name.
func IsAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENAMETOOLONG)
}

var (
	// ErrOutside is Find's answer for a path that the user did not name.
	ErrOutside      = errors.New("lies outside what is being scanned; scan the folder that holds both")
	errTooManyNeeds = errors.New("it needs more of the files around this one than the limit allows")
)

// neighbourhood answers one plugin's needs for one artifact.
type neighbourhood struct {
	*examination
	answer *answer
	// unknown has every name that was answered, with the reason if it is unknown.
	unknown           map[string]error
	staged            []*stage.File
	rounds            int
	bytes, entryBytes int64
	problems          []result.Problem
}

// meet adds what the last result asked for to the next request.
func (h *neighbourhood) meet(ctx context.Context) error {
	a, t := h.answer, h.answer.request.Tree
	if t == nil {
		return fmt.Errorf("%w: it has needs, but did not ask for the tree extension", supervisor.ErrProtocol)
	}
	if h.unknown == nil {
		h.unknown = map[string]error{}
	}
	before := len(t.Files)
	for _, need := range a.Needs {
		why, answered := h.unknown[need.Name]
		if !answered {
			var found supervisor.Neighbour
			found, why = h.find(ctx, need.Name)
			t.Files, h.unknown[need.Name] = append(t.Files, found), why
		}
		if why != nil && !need.Optional && len(h.problems) < maxReasons {
			h.problems = append(h.problems, h.unmet(need.Name, why))
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if len(t.Files) > maxNeeds || h.bytes > maxNeedBytes || h.entryBytes > maxEntryBytes || h.rounds == maxRounds {
			return fmt.Errorf("%w: %w", supervisor.ErrLimit, errTooManyNeeds)
		}
	}
	if h.rounds++; len(t.Files) == before {
		return fmt.Errorf("%w: it asked again for %.200q, which it was given", supervisor.ErrProtocol, a.Needs[0].Name)
	}
	return nil
}

func (h *neighbourhood) find(ctx context.Context, name string) (supervisor.Neighbour, error) {
	found, err := Neighbour{}, ErrOutside
	if h.n.tree != nil && name != "" && name[0] != '/' {
		found, err = h.n.tree.Find(ctx, h.run, h.policy.Limits.FileBytes, h.n.place, name)
	}
	n := supervisor.Neighbour{TreeFile: protocol.TreeFile{Name: name, Entries: found.Entries}, Staged: found.File}
	switch {
	case IsAbsent(err):
		n.State, err = protocol.TreeAbsent, nil
	case err != nil:
		n.State = protocol.TreeUnknown
	case found.File == nil:
		n.State = protocol.TreeIsFolder
		for _, entry := range found.Entries {
			h.entryBytes += int64(len(entry) + len(`"",`))
		}
	default:
		n.State, n.Digest = protocol.TreeIsFile, found.File.Digest
		if h.bytes += found.File.Size; !found.borrowed {
			h.staged = append(h.staged, found.File)
		}
	}
	return n, err
}

func (h *neighbourhood) unmet(name string, why error) result.Problem {
	p := h.answer.plugin
	switch {
	case errors.Is(why, ErrOutside):
		return p.reason(protocol.CauseUnsupported, fmt.Sprintf("it needs %.200q, which %v", name, why))
	case errors.Is(why, stage.ErrTooLarge):
		return p.newProblem(result.KindLimit, fmt.Sprintf("it needs %.200q, which is %s", name, tooLarge(h.policy)))
	}
	return p.newProblem(result.KindRead, fmt.Sprintf("it needs %.200q: %v", name, oserr.Cause(why)))
}

func (h *neighbourhood) release() {
	for _, file := range h.staged {
		file.Remove()
	}
}

// neighboursDigest covers the other files that plugins read for the artifact.
func (x *examination) neighboursDigest() string {
	var digests []string
	for i := range x.answers {
		if r := x.answers[i].request; r != nil && r.Tree != nil {
			for _, f := range r.Tree.Files {
				digests = append(digests, f.Digest)
			}
		}
	}
	slices.Sort(digests)
	if all := strings.Join(digests, ""); all != "" {
		return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(all)))
	}
	return ""
}
