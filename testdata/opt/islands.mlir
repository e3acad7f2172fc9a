// ARGS: -tf-executor-island-coarsening
// ARGS: -tf-executor-island-coarsening -tf-executor-break-up-islands -tf-verify-for-export
// ARGS: -tf-executor-break-up-islands -mlir-print-debuginfo

func.func @diamond(%x: tensor<f32>, %v: tensor<!tf_type.resource<tensor<f32>>>) -> (tensor<f32>, tensor<f32>) {
  %y:2 = tf_executor.graph {
    %read, %read_done = tf_executor.island wraps "tf.ReadVariableOp"(%v) : (tensor<!tf_type.resource<tensor<f32>>>) -> tensor<f32> loc("read")
    %both:2, %both_done = tf_executor.island(%read_done) {
      %sin = "tf.Sin"(%read) : (tensor<f32>) -> tensor<f32> loc("sin")
      "tf.AssignVariableOp"(%v, %x) : (tensor<!tf_type.resource<tensor<f32>>>, tensor<f32>) -> () loc("assign")
      tf_executor.yield %sin, %x : tensor<f32>, tensor<f32>
    } loc("both")
    %sum, %sum_done = tf_executor.island wraps "tf.AddV2"(%both#0, %read) : (tensor<f32>, tensor<f32>) -> tensor<f32> loc("sum")
    tf_executor.fetch %sum, %both#1, %both_done : tensor<f32>, tensor<f32>, !tf_executor.control
  }
  return %y#0, %y#1 : tensor<f32>, tensor<f32>
}

// Islands on the two sides of a Switch stay apart.
func.func @branches(%x: tensor<f32>) -> tensor<f32> {
  %y = tf_executor.graph {
    %neg, %neg_done = tf_executor.island wraps "tf.Neg"(%x) : (tensor<f32>) -> tensor<f32>
    %less, %less_done = tf_executor.island wraps "tf.Less"(%x, %neg) : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %no, %yes, %switched = tf_executor.Switch %x, %less : tensor<f32>
    %abs, %abs_done = tf_executor.island wraps "tf.Abs"(%yes) : (tensor<f32>) -> tensor<f32>
    %root, %root_done = tf_executor.island wraps "tf.Sqrt"(%abs) : (tensor<f32>) -> tensor<f32>
    %kept, %kept_done = tf_executor.island { tf_executor.yield %no : tensor<f32> }
    %either, %index, %merged = tf_executor.Merge %kept, %root : tensor<f32>
    tf_executor.fetch %either : tensor<f32>
  }
  return %y : tensor<f32>
}

// A use in an inner graph does not wait for the rest of the island that it takes from. One in another region does.
func.func @inner_graph(%x: tensor<f32>, %p: tensor<i1>) -> tensor<f32> {
  %y = tf_executor.graph {
    %first, %first_done = tf_executor.island {
      %neg = "tf.Neg"(%x) : (tensor<f32>) -> tensor<f32>
      %unused = "tf.Abs"(%neg) : (tensor<f32>) -> tensor<f32>
      tf_executor.yield %neg : tensor<f32>
    }
    %inner, %inner_done = tf_executor.island {
      %fetched = tf_executor.graph {
        %sin, %sin_done = tf_executor.island wraps "tf.Sin"(%first) : (tensor<f32>) -> tensor<f32>
        tf_executor.fetch %sin : tensor<f32>
      }
      tf_executor.yield %fetched : tensor<f32>
    }
    %chosen, %chosen_done = tf_executor.island wraps "tf.IfRegion"(%p) ({
      "tf.Yield"(%first) : (tensor<f32>) -> ()
    }, {
      "tf.Yield"(%inner) : (tensor<f32>) -> ()
    }) {is_stateless = true} : (tensor<i1>) -> tensor<f32>
    tf_executor.fetch %chosen : tensor<f32>
  }
  return %y : tensor<f32>
}

// The inner graph is coarsened first. That drops its unused output, and with it all that joins the outer islands.
func.func @dropped_use(%x: tensor<f32>) -> tensor<f32> {
  %y = tf_executor.graph {
    %neg, %neg_done = tf_executor.island wraps "tf.Neg"(%x) : (tensor<f32>) -> tensor<f32>
    %inner, %inner_done = tf_executor.island {
      %fetched = tf_executor.graph {
        %unused, %passed_on = tf_executor.island { tf_executor.yield %neg : tensor<f32> }
        %sin, %sin_done = tf_executor.island(%passed_on) wraps "tf.Sin"(%x) : (tensor<f32>) -> tensor<f32>
        tf_executor.fetch %sin : tensor<f32>
      }
      tf_executor.yield %fetched : tensor<f32>
    }
    tf_executor.fetch %inner : tensor<f32>
  }
  return %y : tensor<f32>
}
