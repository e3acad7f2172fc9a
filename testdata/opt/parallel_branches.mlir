// ARGS: -tf-replicate-to-island=legacy-graph-export=false
// ARGS: -tf-replicate-to-island=legacy-graph-export=false -tf-parallel-execute-to-islands=legacy-graph-export=false -tf-launch-to-device-attribute=legacy-graph-export=false
// ARGS: -tf-replicate-to-island=legacy-graph-export=false -tf-parallel-execute-to-islands
!t = tensor<f32>

func.func @nested(%x: !t, %y: !t) -> !t {
  %result = tf_executor.graph {
    %out:2, %done = tf_executor.island {
      %r:2 = tf_device.replicate([%x, %y] as %own: !t) {n = 2 : i32, devices = {HOST = ["/CPU:0", "/CPU:1"]}} {
        %both:2 = "tf_device.parallel_execute"() ({
          %root = "tf_device.launch"() ({
            %size = "tf.Abs"(%own) : (!t) -> !t
            %root = "tf.Sqrt"(%size) : (!t) -> !t
            tf_device.return %root : !t
          }) {device = "HOST"} : () -> !t
          tf_device.return %root : !t
        }, {
          %negative = "tf.Neg"(%own) : (!t) -> !t
          tf_device.return %negative : !t
        }) : () -> (!t, !t)
        %sum = "tf.AddV2"(%both#0, %both#1) : (!t, !t) -> !t
        tf_device.return %sum : !t
      }
      tf_executor.yield %r#0, %r#1 : !t, !t
    }
    tf_executor.fetch %out#1 : !t
  }
  return %result : !t
}
