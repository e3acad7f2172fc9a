// ARGS: -tf-executor-graph-pruning
// ARGS: -tf-executor-graph-pruning=ops-to-preserve=tf.Sin

func.func @unused_chain(%x: tensor<f32>) -> tensor<f32> {
  %y = tf_executor.graph {
    %sin, %sin_done = tf_executor.island wraps "tf.Sin"(%x) : (tensor<f32>) -> tensor<f32>
    %cos, %cos_done = tf_executor.island wraps "tf.Cos"(%sin) : (tensor<f32>) -> tensor<f32>
    %waited = tf_executor.island wraps "tf.NoOp"() : () -> ()
    %neg, %neg_done = tf_executor.island(%waited) wraps "tf.Neg"(%x) : (tensor<f32>) -> tensor<f32>
    tf_executor.fetch %neg : tensor<f32>
  }
  return %y : tensor<f32>
}

// The source of the loop that stays needs its sink.
func.func @two_loops(%x: tensor<f32>, %p: tensor<i1>) -> tensor<f32> {
  %y = tf_executor.graph {
    %next, %token, %next_done = tf_executor.NextIteration.Source : tensor<f32>
    %start, %start_done = tf_executor.Enter %x frame "kept" : tensor<f32>
    %now, %index, %now_done = tf_executor.Merge %start, %next : tensor<f32>
    %stop, %go, %switched = tf_executor.Switch %now, %p : tensor<f32>
    %step, %step_done = tf_executor.island wraps "tf.Neg"(%go) : (tensor<f32>) -> tensor<f32>
    tf_executor.NextIteration.Sink [%token] %step : tensor<f32>
    %end, %end_done = tf_executor.Exit %stop : tensor<f32>
    %idle, %idle_token, %idle_done = tf_executor.NextIteration.Source : tensor<f32>
    tf_executor.NextIteration.Sink [%idle_token] %idle : tensor<f32>
    tf_executor.fetch %end : tensor<f32>
  }
  return %y : tensor<f32>
}

// A model that was imported whole has no outputs to go by.
func.func @main() {
  tf_executor.graph {
    %done = tf_executor.island wraps "tf.NoOp"() : () -> ()
    tf_executor.fetch
  }
  return
}
