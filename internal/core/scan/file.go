package scan

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/frisk/frisk/internal/core/policy"
	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/core/stage"
	"github.com/frisk/frisk/internal/oserr"
	"github.com/frisk/frisk/internal/safetext"
)

// Input is one top-level file: the regular file at Path, or else Reader.
type Input struct {
	Name   string // as it is to be reported; any bytes
	Path   string
	Reader io.Reader

	// A walk says where the file lies among those that the user named.
	Around Surroundings
	Place  string
}

// Stage takes a snapshot of the input; see stage.Dir.Take for lazy.
func (in Input) Stage(ctx context.Context, run *stage.Dir, pol *policy.Policy, lazy bool) (*stage.File, error) {
	if in.Path != "" {
		return run.Take(ctx, in.Path, pol.Limits.FileBytes, lazy)
	}
	return run.Copy(ctx, in.Reader, pol.Limits.FileBytes)
}

// node is an artifact while it is being scanned.
type node struct {
	result.Artifact
	file    *stage.File // nil if it could not be read, and once no plugin can need it
	tree    Surroundings
	place   string // its path in tree
	parent  *node
	index   int // among its parent's members
	members []*node
	// contents is what an unpacker found in it.
	contents *memberTree
	images   []image       // that its members make up
	stacked  *result.Layer // set if it is a layer of one of its parent's images

	partial  bool // it is cut or damaged
	unpacked bool // all that it holds is in its members
	carrier  bool // it is more than what it holds
	// cleared has the plugins that vouch for all that it holds.
	cleared []string
	derived bool // it came out of a file that its plugin examined as well
}

func (n *node) addProblem(kind result.Kind, message string) {
	n.Problems = append(n.Problems, result.NewProblem("", kind, safetext.UTF8(message)))
}

// within reports whether n, or a container that holds it, has the digest.
func (n *node) within(digest string) bool {
	return n != nil && (n.Digest == digest || n.parent.within(digest))
}

// isCleared reports whether a plugin has vouched for a container around n.
func (n *node) isCleared(plugin string) bool {
	return n.parent != nil && (slices.Contains(n.parent.cleared, plugin) || n.parent.isCleared(plugin))
}

func (n *node) size() int {
	size := 1
	for _, member := range n.members {
		size += member.size()
	}
	return size
}

func (n *node) flatten(tree result.Tree) result.Tree {
	tree = append(tree, n.Artifact)
	for _, member := range n.members {
		tree = member.flatten(tree)
	}
	return tree
}

// fileScan is the scan of one top-level file.
type fileScan struct {
	*Engine
	policy *policy.Policy
	root   *node
	budget *budget
	share  share
	ledger ledger
	twins  sync.Map // of *twin, by cache key
}

// Scan examines one input and all that is packed in it. Every failure,
// including the end of ctx, is a problem in the result.
func (e *Engine) Scan(ctx context.Context, in Input, pol *policy.Policy) result.Tree {
	e.Preload()
	file, err := in.Stage(ctx, e.run, pol, e.cache != nil)
	if err != nil {
		return Unread(ctx, in.Name, err, pol)
	}
	defer file.Remove()
	return e.ScanStaged(ctx, in, file, pol)
}

// ScanStaged is Scan for an input that the caller has staged, and will remove.
func (e *Engine) ScanStaged(ctx context.Context, in Input, file *stage.File, pol *policy.Policy) result.Tree {
	root := &node{Artifact: result.Artifact{Path: safetext.UTF8(in.Name)}, file: file, tree: in.Around, place: in.Place}
	s := &fileScan{Engine: e, policy: pol, root: root, budget: newBudget(pol.Limits, file.Size)}
	limit := pol.Limits.TimeFor(file.Size, e.config.Timeout)
	ctx, cancel := context.WithTimeoutCause(askingOnce(ctx), limit, fileTimeout(limit))
	defer cancel()
	s.visit(ctx, root)
	s.ledger.trim()
	return root.flatten(make(result.Tree, 0, root.size()))
}

// fileTimeout is the cause of a context that ran out of its file's time.
type fileTimeout time.Duration

func (t fileTimeout) Error() string {
	return fmt.Sprintf("the scan of the whole file took over %s, and was stopped; raise --file-timeout", time.Duration(t))
}

// cutShort is the problem of whatever was not finished when ctx ended.
func cutShort(ctx context.Context) result.Problem {
	if limit, ok := errors.AsType[fileTimeout](context.Cause(ctx)); ok {
		return result.NewProblem("", result.KindTimeout, limit.Error())
	}
	return result.NewProblem("", result.KindError, "the scan was interrupted before this was done; run it again")
}

// Unread is the result for an input that could not be read or staged.
func Unread(ctx context.Context, name string, err error, pol *policy.Policy) result.Tree {
	n := &node{Artifact: result.Artifact{Path: safetext.UTF8(name), Types: []string{}, Verdict: result.Incomplete}}
	err = oserr.Cause(err) // the report has the path
	switch {
	case errors.Is(err, stage.ErrTooLarge):
		n.addProblem(result.KindLimit, tooLarge(pol))
	case ctx.Err() != nil:
		n.Problems = append(n.Problems, cutShort(ctx))
	default:
		n.addProblem(result.KindRead, err.Error())
	}
	return n.flatten(nil)
}

func tooLarge(pol *policy.Policy) string {
	return fmt.Sprintf("larger than the file limit of %s; raise --max-size", humanize.IBytes(uint64(pol.Limits.FileBytes)))
}

func (s *fileScan) visit(ctx context.Context, n *node) {
	if n.stacked == nil { // a layer was inspected before the layers were merged
		s.inspect(ctx, n)
	}
	if len(n.members) > 0 {
		s.visitMembers(ctx, n)
	}
	if n.stacked == nil {
		n.release()
	}
}

// inspect gives n its own verdict, and finds its members.
func (s *fileScan) inspect(ctx context.Context, n *node) {
	n.Superseded = n.Superseded || n.parent != nil && n.parent.Superseded
	if n.file != nil {
		n.Digest, n.Size, n.Types = n.file.Digest, n.file.Size, typesOf(s.policy, n)
		n.ContentType = n.Types[0]
		if err := n.file.SniffErr; err != nil {
			n.addProblem(result.KindCrash, err.Error())
		}
		if ctx.Err() == nil {
			s.examine(ctx, n)
		}
		if ctx.Err() != nil {
			n.Problems = append(slices.DeleteFunc(n.Problems, func(p result.Problem) bool { return p == cutShort(ctx) }), cutShort(ctx))
		}
	}
	judge(s.policy, n)
	n.nameLayer()
	s.ledger.enter(n)
}

func (s *fileScan) visitMembers(ctx context.Context, n *node) {
	if n == s.root {
		s.share = s.newShare()
	}
	for i, member := range n.members {
		member.index = i
	}
	if len(n.images) > 0 {
		s.mergeLayers(ctx, n)
	}
	s.each(n.members, func(member *node) { s.visit(ctx, member) })
	for _, member := range n.members {
		n.Verdict = result.Worse(n.Verdict, member.Verdict)
	}
}

// each has members take spare goroutines where there are any, and never wait for one.
func (s *fileScan) each(members []*node, work func(*node)) {
	var helpers sync.WaitGroup
	for _, member := range members {
		select {
		case s.spare <- struct{}{}:
			helpers.Go(func() {
				work(member)
				<-s.spare
			})
		default:
			work(member)
		}
	}
	helpers.Wait()
}

// release removes the members' files. Until all were visited, a plugin could need
// any for the sake of another, even from another layer.
func (n *node) release() {
	for _, member := range n.members {
		if member.stacked != nil {
			member.release()
		}
		if member.file != nil {
			member.file.Remove()
		}
		member.file, member.tree = nil, nil
	}
	n.contents, n.images = nil, nil
}
