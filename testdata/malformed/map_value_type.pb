

pNoOp*
a