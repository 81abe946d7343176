package console

import (
	"context"
	"strings"

	"github.com/duly-go/duly/internal/consoleapi"
	"github.com/duly-go/duly/ops"
)

func notClustered() error {
	return consoleapi.Errorf(consoleapi.NotClustered, "this app runs on one machine, so it has no cluster")
}

func (c *console) members(ctx context.Context, _ request) (ops.Cluster, error) {
	if c.cluster == nil {
		return ops.Cluster{}, notClustered()
	}
	cluster, err := c.cluster.ClusterStatus(ctx)
	cluster.Members, cluster.Leases = listOf(cluster.Members), listOf(cluster.Leases)
	return cluster, err
}

func (c *console) removeMember(ctx context.Context, who string, body consoleapi.Removal) (consoleapi.Removed, error) {
	removed := consoleapi.Removed{Removal: body, By: who}
	if c.cluster == nil {
		return removed, notClustered()
	}
	if body.Member == "" || strings.TrimSpace(body.Reason) == "" {
		return removed, consoleapi.Errorf(consoleapi.Invalid, "a removal names a member and gives a reason")
	}
	// Logged first, because one that ends in an error may take effect all the same.
	c.runtime.Logger.WarnContext(ctx, "removing a cluster member", "member", body.Member, "by", who, "reason", body.Reason)
	return removed, c.cluster.RemoveMember(ctx, body.Member)
}
