"""`spark_words.py IN OUT` writes what Hadoop's word count writes, through Python's workers."""

import operator
import sys

from pyspark import SparkContext

source, target = sys.argv[1:]
with SparkContext(appName="words") as spark:
    words = spark.textFile(source).flatMap(str.split)
    counts = words.map(lambda word: (word, 1)).reduceByKey(operator.add).sortByKey()
    counts.map(lambda pair: f"{pair[0]}\t{pair[1]}").saveAsTextFile(target)
