"""`tfuse.spark`, on a cluster of two executors."""

import os

import cluster
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow as tf

import tfuse.spark

pytestmark = pytest.mark.skipif(not os.environ.get("TFUSE_TEST_FULL"), reason="needs Java")


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    with cluster.start(tmp_path_factory.mktemp("spark")) as session:
        yield session


def test_rows_equal_the_commands_and_each_worker_loads_once(spark, score, example_model, tmp_path):
    count = range(1000)
    columns = {"a.id": list(count), "x": [i / 3 for i in count], "n": [i if i % 2 else None for i in count]}
    pq.write_table(pa.table(columns | {"tags": [["t"] * (i % 3) for i in count]}), path := tmp_path / "in.parquet")
    result = tfuse.spark.score(spark.read.parquet(str(path)).repartition(8), example_model, keep="a.id")
    assert result.schema.simpleString() == "struct<a.id:bigint,joined:string,y:float>"
    assert result.toArrow().sort_by([(0, "ascending")]).to_pydict() == score(
        example_model, path, "--keep=a.id", output="o.parquet"
    )

    def uses(batches):
        list(batches)
        cache = tfuse.spark._loaded.cache_info()
        yield pa.record_batch({"loads": [cache.misses], "reuses": [cache.hits]})

    workers = spark.range(0, 8, numPartitions=8).mapInArrow(uses, "loads long, reuses long").collect()
    assert max(row.loads for row in workers) == 1 and max(row.reuses for row in workers) > 0


def test_a_batch_size_outlasts_sparks_own_batches(spark, centring_model):
    frame = spark.range(0, 900, numPartitions=1).toDF("x")
    assert [row.y for row in tfuse.spark.score(frame, centring_model, batch_size=3).collect()] == [-1, 0, 1] * 300


def test_the_schema_has_sparks_types_and_a_bad_mapping_fails_at_once(spark, save):
    model = save(lambda x: {"y": tf.cast(x, "uint8")}, x=("int64", None))
    result = tfuse.spark.score(spark.createDataFrame([([200],)], "x array<long>"), model)
    assert (result.schema.simpleString(), result.first().y) == ("struct<y:array<smallint>>", [200])
    with pytest.raises(tfuse.Error, match="no column for 'x'"):
        tfuse.spark.score(spark.range(1), model)
