<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>gale.test</groupId>
  <artifactId>multilang</artifactId>
  <version>1</version>
  <!-- Storm's own storm.py and storm.js. -->
  <dependencies>
    <dependency>
      <groupId>org.apache.storm</groupId>
      <artifactId>multilang-python</artifactId>
      <version>2.8.3</version>
    </dependency>
    <dependency>
      <groupId>org.apache.storm</groupId>
      <artifactId>multilang-javascript</artifactId>
      <version>2.8.3</version>
    </dependency>
  </dependencies>
</project>
