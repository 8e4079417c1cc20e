"""The benchmark's jobs in Spark SQL, so that no record passes through Python. See job.py."""

import os

import job
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as f

spark = (
    SparkSession.builder.config("spark.driver.bindAddress", "127.0.0.1")
    .config("spark.driver.host", "127.0.0.1")
    .config("spark.ui.enabled", "false")
    .config("spark.log.level", "WARN")
    # The tuning guide's two or three tasks for each core, in place of 200.
    .config("spark.sql.shuffle.partitions", 2 * len(os.sched_getaffinity(0)))
    .getOrCreate()
)


def wordcount(path: str) -> DataFrame:
    words = f.explode(f.split(f.replace("value", f.lit("\t"), f.lit(" ")), " ")).alias("word")
    counts = spark.read.text(path).select(words).where("word != ''").groupBy("word").count()
    return counts.orderBy("word").select(f.concat_ws("\t", "word", "count"))


def terasort(path: str) -> DataFrame:
    return spark.read.text(path).orderBy("value")


def join(left: str, right: str) -> DataFrame:
    a = spark.read.csv(left, "key STRING, a STRING", sep="\t")
    b = spark.read.csv(right, "key STRING, b STRING", sep="\t")
    return a.join(b, "key").orderBy("key").selectExpr("concat(key, '\t[', a, ',', b, ']')")


def secondarysort(path: str) -> DataFrame:
    pairs = spark.read.csv(path, "a INT, b INT", sep="\t").cache()
    separators = pairs.select("a").distinct().withColumn("b", f.lit(None))
    line = f"if(b IS NULL, '{job.GROUP_SEPARATOR}', concat(a, '\t', b))"
    return pairs.union(separators).orderBy("a", "b").selectExpr(line)


def grep(pattern: str, literal: str, path: str) -> DataFrame:
    lines = spark.read.text(path).where(f.col("value").contains(literal))
    found = f.explode(f.regexp_extract_all("value", f.lit(pattern), 0)).alias("found")
    counts = lines.select(found).groupBy("found").count()
    return counts.orderBy(f.desc("count")).select(f.concat_ws("\t", "count", "found"))


if __name__ == "__main__":
    out, name, arguments = job.parse()
    globals()[name](*arguments).write.text(out)
