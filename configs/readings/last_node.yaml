# The CGP paper's output gene may name any node within levels-back. Here it is fixed to the last node.
extends: ../santafe_tables.yaml

representation:
  outputs_from: last_node
