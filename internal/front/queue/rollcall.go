package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/safetext"
)

const (
	rollCallWait = 5 * time.Second
	// stragglerWait is how long after the first answer the others may take.
	stragglerWait = 250 * time.Millisecond
	// askingAll is the body of a roll call that workers in trouble answer too. A client of the
	// first release sends none, and would take such an answer for a promise.
	askingAll = "all"
)

// callRoll gathers the workers' answers, busy or not, until one is enough.
func (c *link) callRoll(ctx context.Context, wait time.Duration, enough func(*reply) bool) (answers []*reply) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	inbox, err := c.nc.SubscribeSync(c.nc.NewInbox())
	if err != nil {
		return nil
	}
	defer func() { _ = inbox.Unsubscribe() }()
	if c.nc.PublishRequest(rollCall, inbox.Subject, []byte(askingAll)) != nil {
		return nil
	}
	for {
		msg, err := inbox.NextMsgWithContext(ctx)
		if err != nil {
			return answers
		}
		if answers = append(answers, decodeReply(msg.Data)); enough(answers[len(answers)-1]) {
			return answers
		} else if len(answers) == 1 {
			defer time.AfterFunc(stragglerWait, cancel).Stop()
		}
	}
}

// chooseSet returns a worker of the required rule set, or else of the best: that with the
// fewest plugins in trouble, then the most that are on, then the newest data, plugin by
// plugin. That does not depend on how many workers each has, or which answers first.
func chooseSet(answers []*reply, required string) (chosen *reply, sets []string) {
	all := map[string]bool{}
	newest := map[string]string{} // by digest, since a copy of the same rules may look newer
	answers = slices.DeleteFunc(slices.Clone(answers), func(r *reply) bool { return r.Trouble != "" || r.Leaving })
	for _, r := range answers {
		all[cmp.Or(r.Set, "one of an earlier release")] = true
		for _, p := range r.Plugins {
			newest[p.RulesDigest] = max(newest[p.RulesDigest], p.DataTime)
		}
	}
	merit := func(r *reply) (counts []int, dates []string) {
		counts = []int{min(1, len(r.Set)), 0, 0}
		for _, p := range slices.SortedFunc(slices.Values(r.Plugins), func(a, b result.Plugin) int { return cmp.Compare(a.ID, b.ID) }) {
			if counts[1] -= min(1, len(p.Problems)); p.State != result.Off {
				counts[2], dates = counts[2]+1, append(dates, newest[p.RulesDigest])
			}
		}
		return counts, append(dates, r.Set)
	}
	if answers = slices.DeleteFunc(answers, func(r *reply) bool { return required != "" && r.Set != required }); len(answers) > 0 {
		chosen = slices.MaxFunc(answers, func(a, b *reply) int {
			aCounts, aDates := merit(a)
			bCounts, bDates := merit(b)
			return cmp.Or(slices.Compare(aCounts, bCounts), slices.Compare(aDates, bDates))
		})
	}
	return chosen, slices.Sorted(maps.Keys(all))
}

func (c *Client) findWorkers(ctx context.Context) error {
	required := c.config.Set
	answers := c.callRoll(ctx, rollCallWait, func(r *reply) bool { return required != "" && r.Set == required && r.Trouble == "" && !r.Leaving })
	chosen, sets := chooseSet(answers, required)
	switch {
	case chosen == nil && len(sets) > 0:
		return fmt.Errorf("no worker has the rule set %s; they have: %s", required, safetext.Line(strings.Join(sets, ", ")))
	case chosen == nil:
		return errors.New("no worker is there; " + cmp.Or(troubleIn(answers), "start one with: frisk worker --nats "+c.address))
	case strings.ContainsAny(chosen.Set, ".*> \t\r\n"):
		return errors.New("a worker's rule set has no valid name; check who can log in")
	case len(sets) > 1 && required == "":
		c.log.Warn("the workers differ in plugins or rules, so only some serve this scan", "chosen", chosen.Set, "all", sets)
	}
	c.set, c.idle = chosen.Set, chosen.Plugins
	return nil
}

func troubleIn(answers []*reply) string {
	for _, r := range answers {
		if r.Trouble != "" {
			return safetext.Line(safetext.Clip(r.Worker+" has stepped out: "+r.Trouble, 500))
		}
	}
	return ""
}

// answerRoll must be subscribed before the worker says that it is ready.
func (w *Worker) answerRoll(m *nats.Msg) {
	if r := w.state.Load(); r != nil && (r.Trouble == "" || string(m.Data) == askingAll) {
		if data, err := encode(r); err == nil {
			_ = m.Respond(data) // the client asks again
		}
	}
}
