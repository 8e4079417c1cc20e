import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/** Makes the folder that each line of its input names, and then prints a line. */
public final class Probe {
  private Probe() {}

  public static void main(String[] args) throws IOException {
    FileSystem fs = FileSystem.get(new Configuration());
    for (String path = IO.readln(); path != null; path = IO.readln()) {
      if (!fs.mkdirs(new Path(path))) {
        throw new IOException(path + " was not made");
      }
      IO.println();
    }
  }
}
