package packages

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/frisk/frisk/protocol"
)

// maxAddresses is below the host's limit on the indicators of one file.
const maxAddresses = 15000

// judgeAddresses reports each entry whose address names another package, and hands
// the addresses to the feeds.
func (j *judgement) judgeAddresses(c *contents) {
	var usual []protocol.Indicator
	seen := map[string]bool{}
	for _, p := range c.addresses {
		shown := p.Address
		if u, err := url.Parse(strings.TrimPrefix(p.Address, "git+")); err == nil && u.Hostname() != "" {
			u.User, u.Fragment = nil, "" // a login is for the registry alone
			if u.Scheme == "http" || u.Scheme == "https" {
				// A long list loses only further packages from the hosts that were looked up.
				if indicator := (protocol.Indicator{Type: "url", Value: u.String()}); p.Installs != nil || !seen[u.Host] {
					j.Indicators, seen[u.Host] = append(j.Indicators, indicator), true
				} else {
					usual = append(usual, indicator)
				}
			}
			u.RawQuery = ""
			shown = u.String()
		}
		if p.Installs != nil {
			entry := strings.TrimSpace(fmt.Sprintf("%.200s %.100s", p.Name, p.Version))
			j.add(protocol.Finding{
				ID: "resolved-mismatch", Severity: protocol.SeverityHigh,
				Title: fmt.Sprintf("The entry for %s installs %.200s %.100s", entry, p.Installs.Name, p.Installs.Version),
				Description: fmt.Sprintf("Its address is %.500s, and the package manager installs what the address says. "+
					"Find out who changed it, and write the lock file anew.", shown),
			}, p.Line, shown)
		}
	}
	j.Indicators = append(j.Indicators, usual[:min(len(usual), max(0, maxAddresses-len(j.Indicators)))]...)
}
