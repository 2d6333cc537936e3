package scan

import (
	"fmt"

	"github.com/frisk/frisk/internal/core/policy"
	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/protocol"
)

// judge gives n the verdict that it has without its members.
func judge(p *policy.Policy, n *node) {
	if whole := n.unpacked && !n.carrier; p.Strict && !whole && !n.derived && len(n.ExaminedBy)+len(n.Problems) == 0 {
		n.Problems = append(n.Problems, result.Problem{
			Kind: result.KindPartial, Cause: protocol.CauseUnsupported, Message: fmt.Sprintf("no detector examined this file (%s)", n.ContentType),
		})
	}
	for i := range n.Findings {
		n.Findings[i].Ignored = p.Accepts(&n.Findings[i], n.within)
	}
	n.Verdict = p.Judge(&n.Artifact)
}
