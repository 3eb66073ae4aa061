"""trec_eval's own figures: `trec.py RUN QRELS` prints each topic's AP and inferred AP."""

import json
import sys

import pytrec_eval

with open(sys.argv[1]) as run, open(sys.argv[2]) as qrels:
    evaluator = pytrec_eval.RelevanceEvaluator(pytrec_eval.parse_qrel(qrels), {"map", "infAP"})
    print(json.dumps(evaluator.evaluate(pytrec_eval.parse_run(run))))
