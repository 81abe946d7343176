package ops

import "context"

// A ReadinessChecker is a backend that can know by itself that it cannot take
// writes. The console's readiness route asks it before it tries a write. Find it
// with [dcb.As].
type ReadinessChecker interface {
	// Ready returns nil, or the reason in words for an operator.
	Ready(ctx context.Context) error
}

// A ClusterManager is a backend of several members. The console shows and removes
// them, and is not ready while [Cluster.Problem] is set. Find it with [dcb.As].
type ClusterManager interface {
	// ClusterStatus describes the cluster as this node knows it, and needs no quorum.
	ClusterStatus(ctx context.Context) (Cluster, error)
	// RemoveMember takes a member out for good.
	RemoveMember(ctx context.Context, name string) error
}

// A NodeNamer is a backend whose handle has a name that no other shares. That is
// the default name of the app's instance. Find it with [dcb.As].
type NodeNamer interface {
	NodeName() string
}

// A StorageReporter is a backend that can measure its log, for the metrics. Find
// it with [dcb.As].
type StorageReporter interface {
	// Storage takes no context, so a backend that asks a server sets its own deadline.
	Storage() (Storage, error)
}
