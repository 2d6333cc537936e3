package cli

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/front/queue"
)

func (a *app) workerCommand() *cobra.Command {
	var server queue.Server
	var stopTimeout time.Duration
	cmd := &cobra.Command{
		Use:   "worker --nats URL",
		Short: "Scan the files that other machines queue on NATS",
		Long: `worker holds the plugins and rules for "frisk scan --nats". Each job brings its own
threshold, limits and ignore list. SIGTERM finishes the jobs in flight.`,
		Example: "  frisk worker --nats nats://queue.example.com:4222 --rules yara=/etc/frisk/yara",
		Args:    withUsage(0, 0), // cobra would quote a stray URL, password and all
		RunE: func(cmd *cobra.Command, _ []string) error {
			a.waitForDatabases(cmd.Flags())
			err := a.work(cmd.Context(), server, stopTimeout)
			if cmd.Context().Err() != nil {
				return nil // a stop while starting is no failure
			}
			return err
		},
	}
	registerNATS(cmd.Flags(), &server, "take jobs from the NATS server at `URL`")
	registerStopTimeout(cmd.Flags(), &stopTimeout)
	a.settings.LookupFlag(cmd.Flags())
	return cmd
}

func (a *app) work(ctx context.Context, server queue.Server, stopTimeout time.Duration) error {
	if server.URL == "" {
		return errors.New("a worker needs a queue; give --nats URL, such as nats://localhost:4222")
	}
	level := slog.LevelInfo
	if a.verbose {
		level = slog.LevelDebug
	}
	worker, err := queue.Join(ctx, server, stopTimeout, slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level})))
	if err != nil {
		return err
	}
	defer worker.Close()
	if err = a.workShift(ctx, worker); !errors.Is(err, queue.ErrUnfit) {
		return err
	}
	// Once it has worked, it keeps trying to come back, with a new run folder and new processes.
	for pause := time.Second; ; pause = min(2*pause, 30*time.Second) {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
		began := time.Now()
		if err := a.workShift(ctx, worker); errors.Is(err, nats.ErrConnectionClosed) {
			return err
		} else if err != nil && !errors.Is(err, queue.ErrUnfit) {
			worker.StepOut(err)
		} else if time.Since(began) > time.Minute {
			pause = time.Second
		}
	}
}

func (a *app) workShift(ctx context.Context, worker *queue.Worker) error {
	engine, err := a.settings.Open(nil)
	if err != nil {
		return err
	}
	defer engine.Close()
	cold := engine.Plugins(ctx)
	// A worker with a broken plugin would spoil its share of every scan.
	if err := cmp.Or(engine.Warm(ctx), engine.Health()); err != nil {
		return err
	}
	// A plugin that crashes restarts with the rules that are on disk by then.
	set, digests := engine.RuleSet(), map[string]string{}
	for _, p := range engine.Plugins(ctx) {
		digests[p.ID] = p.RulesDigest
	}
	health := func() error {
		if err := engine.Health(); err != nil || engine.RuleSet() == set {
			return err
		}
		return errors.New("a plugin has restarted with other rules")
	}
	return worker.Run(ctx, queue.Engine{Slots: engine.Workers(), Set: set, Digests: digests, Scan: engine.Scan, Health: health, Plugins: func(tree result.Tree) []result.Plugin {
		// A worker has started them all, but one that this scan never needed is unused.
		states := engine.Plugins(ctx)
		for i := range states {
			if !engine.StartedFor(tree, i) {
				states[i] = cold[i]
			}
		}
		return states
	}})
}
