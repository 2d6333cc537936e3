package cli

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/frisk/frisk/internal/core/settings"
	"github.com/frisk/frisk/internal/front/queue"
)

func registerNATS(flags *pflag.FlagSet, s *queue.Server, usage string) {
	flags.StringVar(&s.URL, "nats", "", usage)
	flags.StringVar(&s.Creds, "nats-creds", "", "log in to NATS with this credentials `FILE`")
	flags.StringVar(&s.NKey, "nats-nkey", "", "log in to NATS with the NKey seed in `FILE`")
	flags.StringVar(&s.CA, "nats-ca", "", "require TLS, and trust the certificate authority in `FILE`")
	flags.StringVar(&s.Cert, "nats-cert", "", "show NATS the client certificate in `FILE`")
	flags.StringVar(&s.Key, "nats-key", "", "the `FILE` with the key of --nats-cert")
	settings.MarkPaths(flags, "nats-creds", "nats-nkey", "nats-ca", "nats-cert", "nats-key")
}

// workerFlags are those of scan that only a worker can honour. One that chooses
// what examines a file is refused, as the report would not be what was asked for.
var workerFlags = []struct {
	name    string
	refused bool
}{
	{"rules", true}, {"only", true}, {"plugins", true}, {"online-lookups", true}, {"password", true}, {"password-file", true},
	{"timeout", false}, {"start-timeout", false}, {"no-cache", false}, {"no-sandbox", false},
}

// queueFlags send a scan to the workers.
type queueFlags struct {
	server   queue.Server
	patience time.Duration
	set      string
	// typed holds the flags on the command line. Those in the config file may be
	// meant for a worker on the same machine.
	typed map[string]bool
}

func (q *queueFlags) register(cmd *cobra.Command) {
	registerNATS(cmd.Flags(), &q.server, "scan on the workers of the NATS server at `URL`")
	q.patience = time.Minute
	cmd.Flags().Var(settings.Duration(&q.patience), "nats-wait", "give up after this long with no worker in reach")
	cmd.Flags().StringVar(&q.set, "nats-set", "", "require workers with the rule set `ID` (default: the most complete, and then the newest)")
	// Args runs before the config file sets any flag.
	cmd.Args = func(cmd *cobra.Command, _ []string) error {
		q.typed = map[string]bool{}
		cmd.Flags().Visit(func(f *pflag.Flag) { q.typed[f.Name] = true })
		return nil
	}
}

func (a *app) openQueue(ctx context.Context, q *queueFlags) (scanner, error) {
	for _, f := range workerFlags {
		switch {
		case !q.typed[f.name]:
		case f.refused:
			return nil, fmt.Errorf("--%s does not go with --nats, since the workers hold the plugins and rules; give it to frisk worker, or scan here with --nats=", f.name)
		default:
			fmt.Fprintf(os.Stderr, "frisk: --%s has no effect with --nats; give it to frisk worker\n", f.name)
		}
	}
	c := queue.ClientConfig{Server: q.server, Patience: q.patience, Set: strings.ToLower(strings.TrimSpace(q.set))}
	if q.typed["jobs"] {
		c.Window = a.settings.Jobs
	}
	level := slog.LevelWarn
	if a.verbose {
		level = slog.LevelInfo
	}
	c.Log = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
	client, err := queue.Dial(ctx, c)
	if err != nil {
		return nil, err
	}
	return client, nil
}
