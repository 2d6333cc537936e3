package scan

import (
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/frisk/frisk/internal/confine/supervisor"
	"github.com/frisk/frisk/internal/core/cache"
	"github.com/frisk/frisk/internal/rulefiles"
)

// dormancy lets a scan go by what a built-in said at an earlier start, for as long as the
// cache has every answer. An installed plugin always starts, since that checks its pin.
type dormancy struct {
	cache *cache.Cache
	// key covers the program, its settings and its rule files, as they were at began.
	key   func() [32]byte
	began time.Time
	// earlier is nil if the plugin has to start.
	earlier func() *supervisor.Info
	noted   sync.Once
}

type earlierStart struct {
	Info *supervisor.Info
	// Stamp is that of the files in the Info's DependsOn.
	Stamp string
}

func newDormancy(c *supervisor.Config, identity []byte) *dormancy {
	d := &dormancy{cache: c.Cache, began: time.Now()}
	d.key = sync.OnceValue(func() [32]byte { return sha256.Sum256(fmt.Append(nil, "start", identity, c.NoSandbox, c.RulesStamp())) })
	d.earlier = sync.OnceValue(func() *supervisor.Info {
		var start earlierStart
		if stored, ok := d.cache.Get(d.key()); !ok || json.Unmarshal(stored, &start) != nil {
			return nil
		}
		if stamp, _ := rulefiles.StampPaths(start.Info.DependsOn); stamp != start.Stamp {
			return nil
		}
		return start.Info
	})
	return d
}

func (d *dormancy) recall() *supervisor.Info {
	if d == nil {
		return nil
	}
	return d.earlier()
}

// note remembers a start that recall came before, unless rules were missing: what they
// lack may turn up.
func (d *dormancy) note(info *supervisor.Info) {
	if d == nil || info == nil || len(info.DependsOn) == 0 || len(info.Incomplete) > 0 {
		return
	}
	d.noted.Do(func() {
		// A file that changed meanwhile may have been read before the change.
		if stamp, changed := rulefiles.StampPaths(info.DependsOn); changed.Before(d.began.Add(-time.Second / 50)) {
			if encoded, err := json.Marshal(earlierStart{info, stamp}); err == nil {
				d.cache.Put(d.key(), encoded)
			}
		}
	})
}
