//! `tf-xla-inline-device-ops`: the operations of a `tf_device.cluster` take its place.

use super::region::inline;
use crate::dialect::tf_device::CLUSTER;
use crate::passes::pass::Pass;

pub const PASS: Pass = Pass {
    name: "tf-xla-inline-device-ops",
    summary: "Replace each tf_device.cluster by its operations",
    options: &[],
    run: |ir, _| {
        let clusters = ir.innermost_first(ir.root, |operation| ir[operation].name == CLUSTER);
        clusters.into_iter().try_for_each(|cluster| inline(ir, cluster))
    },
};
