// Package feeds is the built-in intelligence plugin. It reads threat feeds and
// block lists from disk, indexes them once, and answers look-ups from the index.
package feeds

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/frisk/frisk/internal/convention"
	"github.com/frisk/frisk/internal/indicator"
	"github.com/frisk/frisk/internal/rulefiles"
	"github.com/frisk/frisk/internal/safetext"
	"github.com/frisk/frisk/plugin"
	"github.com/frisk/frisk/protocol"
)

// indexVersion must change with the index's format, with the way feeds are
// read, and with the canonical form of indicators.
const indexVersion = "feeds-4"

// Plugin returns the feeds plugin.
func Plugin() plugin.Plugin {
	var loaded *index
	return plugin.Plugin{
		Version:            "1.0.0",
		MaxConcurrentCalls: 64,
		Init: func(ctx context.Context, params *protocol.InitParams) (result *protocol.InitResult, err error) {
			loaded, result, err = load(ctx, params.Config.RulePaths())
			return result, err
		},
		Lookup: func(ctx context.Context, params *protocol.LookupParams) (*protocol.LookupResult, error) {
			// Detectors' indicators arrive as they were found, and some are none.
			query, err := indicator.Parse(params.Indicator.Value, params.Indicator.Type)
			if err != nil && params.Indicator.Type == indicator.Domain {
				// A detector may take an address for a domain.
				query, _ = indicator.Parse(params.Indicator.Value, "")
			}
			return &protocol.LookupResult{Matches: loaded.lookup(query, time.Now().Unix())}, ctx.Err()
		},
	}
}

func load(ctx context.Context, paths []string) (*index, *protocol.InitResult, error) {
	if len(paths) == 0 {
		return nil, nil, convention.Unavailable("no threat feeds; run frisk update, or name one with --rules feeds=PATH")
	}
	files, unreadable := rulefiles.Find("feeds", paths, isFeedName)
	if len(files)+len(unreadable) == 0 {
		return nil, nil, fmt.Errorf("no feeds in %s; run frisk update, or put a feed there", safetext.UTF8(strings.Join(paths, ", ")))
	}
	stamp, err := rulefiles.Stamp(indexVersion, files)
	if err != nil {
		return nil, nil, err
	}
	result := &protocol.InitResult{CacheKey: stamp}
	content, err := rulefiles.Index(indexVersion+"-"+stamp, files, result, func(w io.Writer) error { return build(ctx, w, files) })
	if err != nil {
		return nil, nil, fmt.Errorf("indexing the feeds: %w", err)
	}
	x, err := openIndex(content)
	if err != nil {
		return nil, nil, fmt.Errorf("the feed index is damaged: %w; delete frisk's cache folder", err)
	}
	result.Incomplete = slices.Concat(unreadable, x.Problems)
	if x.Listings == 0 && !x.Withdrawn {
		for _, kept := range result.Keep {
			_ = os.Remove(kept.Path)
		}
		return nil, nil, errors.New("no feed loaded: " + safetext.UTF8(strings.Join(slices.Concat(result.Incomplete, x.Notes), "; ")))
	}
	// The index outlives its start, so what depends on the time is worked out here.
	now := time.Now().Unix()
	expired := x.tables[tableEnds].below(seconds32(now + 1))
	result.RulesLoaded, result.Notes, result.DataTime = x.Listings-expired, x.Notes, rfc3339(oldest(x.Feeds, files))
	if expired > 0 {
		result.Notes = append(result.Notes, counted(expired, "listing")+" left out as expired")
	}
	for i, typ := range indicator.Types() {
		if x.TypeEnds[i] > seconds32(now) {
			result.IndicatorTypes = append(result.IndicatorTypes, typ)
		}
	}
	return x, result, nil
}

// oldest returns the time of the feed that lags, so that a fresh one cannot hide
// it. A download is no newer than its last confirmation, which is not in the index.
func oldest(feeds []feedInfo, files []rulefiles.File) int64 {
	oldest := int64(math.MaxInt64)
	for _, f := range feeds {
		if !f.Downloaded {
			oldest = min(oldest, f.Time)
		}
	}
	for _, file := range files {
		if !file.Confirmed.IsZero() {
			oldest = min(oldest, file.Confirmed.Unix())
		}
	}
	return oldest
}

// isFeedName passes over what usually lies beside feeds in a folder or a zip.
func isFeedName(name string) bool {
	name = strings.ToLower(name)
	return !slices.ContainsFunc([]string{".", "~$", "readme", "license", "licence"}, func(prefix string) bool {
		return strings.HasPrefix(name, prefix)
	})
}

func rfc3339(unix int64) string { return time.Unix(unix, 0).UTC().Format(time.RFC3339) }
