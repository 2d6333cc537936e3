package scan

import (
	"context"
	"slices"
	"sync"

	"github.com/frisk/frisk/internal/confine/supervisor"
	"github.com/frisk/frisk/internal/filetype"
	"github.com/frisk/frisk/protocol"
)

// examination is the detectors' work on one artifact.
type examination struct {
	*fileScan
	n       *node
	answers []answer
	// An engine that unpacks for itself must know what the unpackers made of a
	// container. opening counts the detectors that may yet open this one.
	container bool
	opening   sync.WaitGroup
}

// examine sends n to every detector that takes it, side by side, settles its
// duties, and looks up its digests and the indicators that they returned.
func (s *fileScan) examine(ctx context.Context, n *node) {
	obligations := filetype.Obligations(n.Types)
	x := &examination{fileScan: s, n: n, answers: make([]answer, 0, len(s.detectors))}
	x.container = slices.ContainsFunc(obligations, func(o filetype.Obligation) bool { return o.Duty == protocol.DutyOpen })
	for _, p := range s.detectors {
		if n.file.Plain && len(obligations) == 0 && p.Manifest.Declines(n.Path) {
			continue
		}
		if contentType := p.Manifest.Route(n.Types, n.Path, n.file.HasAt); contentType != "" {
			x.answers = append(x.answers, answer{plugin: p, contentType: contentType})
		}
	}
	x.askAll(ctx)

	var indicators []protocol.Indicator
	for i := range x.answers {
		n.unpacked = n.unpacked || x.answers[i].unpacked
		indicators = append(indicators, x.answers[i].Indicators...)
	}
	for i := range x.answers {
		n.merge(&x.answers[i])
	}
	if ctx.Err() == nil {
		x.settleDuties(obligations)
	}
	n.quote()
	if len(n.Problems) > 0 {
		n.NeighboursDigest = x.neighboursDigest()
	}
	s.lookUpFor(ctx, n, indicators)
}

func (x *examination) askAll(ctx context.Context) {
	var unanswered []*answer
	for i := range x.answers {
		a := &x.answers[i]
		if a.info = a.plugin.known(); a.info != nil && !x.waits(a) {
			if a.request = x.request(a); x.recall(a) && len(a.Needs) == 0 {
				continue
			}
		}
		unanswered = append(unanswered, a)
	}
	x.opening.Add(len(unanswered))
	var calls sync.WaitGroup
	for i, a := range unanswered {
		if i < len(unanswered)-1 {
			calls.Go(func() { x.ask(ctx, a) })
		} else {
			x.ask(ctx, a) // on this goroutine, which saves a hand-off
		}
	}
	calls.Wait()
}

// waits reports whether a's plugin is called after the unpackers.
func (x *examination) waits(a *answer) bool {
	return x.container && a.info.Wants(protocol.ExtensionRouting) && !slices.Contains(a.info.Duties, protocol.DutyOpen)
}

func (x *examination) ask(ctx context.Context, a *answer) {
	var err error
	if a.info == nil {
		a.info, err = a.plugin.ready(ctx)
	}
	a.opens = a.info != nil && slices.Contains(a.info.Duties, protocol.DutyOpen)
	if a.opens {
		defer x.opening.Done()
	} else {
		x.opening.Done()
	}
	if a.info != nil {
		a.request = x.request(a)
		if x.waits(a) {
			x.opening.Wait()
			x.afterUnpackers(a)
		}
		err = x.converse(ctx, a)
	}
	if err != nil {
		a.problems = append(a.problems, a.plugin.failure(ctx, err))
	}
}

func (x *examination) request(a *answer) *supervisor.Request {
	n := x.n
	r := &supervisor.Request{File: n.file, Name: n.Path, ContentType: a.contentType, Depth: n.Depth, ParentDigest: n.ParentDigest}
	if a.info.Wants(protocol.ExtensionRouting) {
		r.Routing = &protocol.Routing{Types: n.Types, AsShell: x.policy.AsShell && n.parent == nil}
	}
	if a.info.Wants(protocol.ExtensionTree) {
		r.Tree = &supervisor.Tree{Path: n.treePath(), Image: n.parent != nil && n.parent.stacked != nil, Superseded: n.Superseded}
	}
	r.Inventory = x.policy.Inventory && a.info.Wants(protocol.ExtensionPackages)
	return r
}

// afterUnpackers tells an engine what was unpacked, and so how much it may unpack.
func (x *examination) afterUnpackers(a *answer) {
	for i := range x.answers {
		if opener := &x.answers[i]; opener.opens {
			a.request.Routing.Unpacked = a.request.Routing.Unpacked || opener.unpacked
			a.bomb = a.bomb || opener.has(protocol.CauseLimit)
			a.paidFor += 2 * opener.memberBytes // a compressed tar is unpacked twice
		}
	}
	a.request.Routing.NoFallback, a.request.Limits = x.opened(), x.allowance(a)
}

// converse calls the plugin until it needs no more of the artifact's neighbours.
func (x *examination) converse(ctx context.Context, a *answer) error {
	if t := x.twin(a); t != nil {
		return t.share(a, func() error { return x.exchange(ctx, a) })
	}
	return x.exchange(ctx, a)
}

func (x *examination) exchange(ctx context.Context, a *answer) error {
	needs := neighbourhood{examination: x, answer: a}
	defer needs.release()
	for {
		if !x.recall(a) {
			if err := x.call(ctx, a); err != nil {
				return err
			}
		}
		if len(a.Needs) == 0 {
			a.problems = append(a.problems, needs.problems...)
			return nil
		}
		if err := needs.meet(ctx); err != nil {
			a.reusable = reusable{}
			return err
		}
	}
}

func (x *examination) call(ctx context.Context, a *answer) error {
	p, r := a.plugin, a.request
	a.reusable = reusable{}
	release, err := x.share.take(ctx, p)
	if err != nil {
		return err
	}
	defer release()
	r.Limits = x.allowance(a)
	r.Children = func(scratch string, children []protocol.File) { x.adopt(ctx, x.n, a, scratch, x.wanted(a, children)) }
	analysis, err := p.pool.Analyze(ctx, r)
	switch {
	case unsupported(err):
		// A restart during the call may have loaded other rules.
		if now := p.known(); now.CacheKey == a.info.CacheKey {
			a.shortName = hasShortName(err)
			x.remember(a)
		}
	case err != nil:
		return err
	default:
		x.budget.charge(analysis.Spent - min(a.paidFor, ordinaryRatio*x.n.Size))
		if a.read(analysis); a.repeatable() {
			x.remember(a)
		}
		x.adoptLinks(x.n, a)
	}
	return nil
}
