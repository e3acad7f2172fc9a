// ARGS: -split-input-file -verify-diagnostics -tf-verify-for-export -tf-executor-to-functional-conversion

func.func @two_in_an_island() {
  tf_executor.graph {
    // expected-error@+1 {{tf_executor.island must perfectly wrap a single op}}
    tf_executor.island {
      "tf.NoOp"() : () -> ()
      "tf.NoOp"() : () -> ()
      tf_executor.yield
    }
    tf_executor.fetch
  }
  return
}

// -----

func.func @plain() {
  // expected-error@+1 {{first op in function is not a tf_executor.graph}}
  "tf.NoOp"() : () -> ()
  return
}

// -----

func.func @tf1_branch(%p: tensor<i1>) {
  tf_executor.graph {
    // expected-error@+1 {{is not supported for lifting out of tf_executor.graph}}
    %no, %yes, %done = tf_executor.Switch %p, %p : tensor<i1>
    tf_executor.fetch
  }
  return
}

// -----

func.func @used_too_early(%x: tensor<f32>) {
  // expected-error@+1 {{operand #0 does not dominate this use}}
  %a = "tf.Neg"(%b) : (tensor<f32>) -> tensor<f32>
  // expected-note@+1 {{operand defined here}}
  %b = "tf.Neg"(%x) : (tensor<f32>) -> tensor<f32>
  return
}
